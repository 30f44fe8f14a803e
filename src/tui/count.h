/* Digits typed before a key. They are a count, as in 5J, if the key takes one and follows at once;
 * else the last of them is the number of a view. */
#ifndef STAGECUT_COUNT_H
#define STAGECUT_COUNT_H

#include "tui/app.h"

/* Does a key's work, with any count before it. */
void count_press(App *app, int key);
/* How long until count_settle() is due, or -1. */
int count_wait_ms(const App *app);
/* Shows the view once no key has followed. With `ended`, the count is over whatever the time. */
void count_settle(App *app, bool ended);

#endif
