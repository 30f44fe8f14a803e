/* A rank's time and memory, each as a divided bar with its figure. */
#ifndef STAGECUT_METERS_H
#define STAGECUT_METERS_H

#include "predict/predict.h"
#include "tui/draw.h"

int meter_limiting_rank(const Prediction *prediction);
void draw_time_meter(const Prediction *prediction, int rank, Pen pen);
void draw_memory_meter(const Setup *setup, const Memory *memory, Pen pen);
void draw_time_legend(const Prediction *prediction, Pen pen);
enum { MEMORY_LEGEND_WIDTH = 35 };
void draw_memory_legend(const Setup *setup, Pen pen);

#endif
