/* Warnings about the layers' figures: where they come from, and which are unknown. */
#ifndef STAGECUT_FIGURE_WARNINGS_H
#define STAGECUT_FIGURE_WARNINGS_H

#include "predict/setup.h"

/* O(layers). */
void setup_warn_of_figures(const Setup *setup, Strings *warnings);

#endif
