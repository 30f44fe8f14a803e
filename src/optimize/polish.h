/* Local search on the cuts of one listing, judged by the simulator. */
#ifndef STAGECUT_POLISH_H
#define STAGECUT_POLISH_H

#include "optimize/places.h"

/* Moves the plan's cuts for as long as the simulated step gains. */
void pipeline_polish(Problem *problem, const Places *places, Plan *plan);

#endif
