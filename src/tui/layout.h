/* Where things go on a screen of a given size. Free of curses. */
#ifndef STAGECUT_LAYOUT_H
#define STAGECUT_LAYOUT_H

#include "tui/draw.h"

enum { LEAST_COLUMNS = 50, LEAST_ROWS = 12, HEAT_COLUMNS = 4, FIGURE_WIDTH = 6 };

/* A part that is not shown has no height. */
typedef struct {
    Rect header, body, tabs, strip, stages, side, footer;
} Layout;

/* With `ranks` of 0 there is neither strip nor stage panel. */
Layout layout_screen(int columns, int rows, int ranks);

/* The layer list: gutter, name, and for each heat column a space, its figure and its bar. */
typedef struct {
    int lanes, name, bars[HEAT_COLUMNS];
} ListColumns;

/* A time bar that is `divided` into parts gets more of the room. */
ListColumns layout_columns(int width, int lanes, int longest_name, bool divided);
bool rect_holds(Rect area, int x, int y);

#endif
