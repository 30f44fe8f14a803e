/* Hands a key to the prompt, a question or its binding, and the mouse to its own code. */
#ifndef STAGECUT_EVENTS_H
#define STAGECUT_EVENTS_H

#include "tui/app.h"

void events_handle(App *app, Event event);

#endif
