/* A cursor in a list that is longer than its window. Free of curses. */
#ifndef STAGECUT_SCROLL_H
#define STAGECUT_SCROLL_H

#include <stdbool.h>

typedef struct {
    int count, height;
    int top, cursor;
} Scroll;

/* Brings the cursor into the list and the window to the cursor, with `margin` rows around it. */
void scroll_follow(Scroll *scroll, int margin);
/* Moves the window, and the cursor only as far as keeps it inside. */
void scroll_window(Scroll *scroll, int rows, int margin);

#endif
