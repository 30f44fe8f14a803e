/* The view of what each rank does when. */
#ifndef STAGECUT_TIMELINE_VIEW_H
#define STAGECUT_TIMELINE_VIEW_H

#include "tui/app.h"

/* Each step halves the time in view; a negative one doubles it. */
void timeline_zoom(App *app, int steps);

#endif
