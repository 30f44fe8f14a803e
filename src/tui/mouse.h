/* Clicks, the wheel, and dragging a cut. */
#ifndef STAGECUT_MOUSE_H
#define STAGECUT_MOUSE_H

#include "tui/app.h"

/* EVENT_NONE is a tick, which goes on with a drag that rests at the list's edge. */
void mouse_handle(App *app, Event event);
/* When the next tick is due, in ms; or -1. */
int mouse_tick_ms(const App *app);
bool mouse_holds_any(const App *app);

#endif
