/* The views that chart trials: compare, sweep and search. */
#ifndef STAGECUT_TRIAL_VIEWS_H
#define STAGECUT_TRIAL_VIEWS_H

#include "tui/app.h"

/* Their callbacks, which the frontier shares. */
const char *trial_view_catch_up(App *app);
void trial_view_gave_way(App *app);
bool trial_view_adopt(App *app, int row, Error *error);

#endif
