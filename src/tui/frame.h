/* Draws the whole screen: the current view, and the panels around it. */
#ifndef STAGECUT_FRAME_H
#define STAGECUT_FRAME_H

#include "tui/app.h"

void frame_draw(App *app);

#endif
