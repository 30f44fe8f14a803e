/* The explorer during long work. Whatever only looks at the plan acts at once. Anything else stops
 * the work, which keeps what it has found, and acts then. */
#ifndef STAGECUT_WORK_H
#define STAGECUT_WORK_H

#include "tui/app.h"

/* The longest time between frames, while there is something new to show. */
#define FRAME_S 0.1

/* The `report` of the explorer's Progress, whose context is the App. */
bool work_report(void *context, const char *what, double done);
/* Like terminal_wait(), but those that came during work are first. */
Event work_next_event(App *app, int timeout_ms);

#endif
