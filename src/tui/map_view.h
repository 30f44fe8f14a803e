/* Where things lie in the map, for the mouse. */
#ifndef STAGECUT_MAP_VIEW_H
#define STAGECUT_MAP_VIEW_H

#include "tui/app.h"

/* The position of the cell at that column of a stage's row; it may lie outside the stage. */
int map_position_at(const App *app, int stage, int x);
/* Whether the mark at the end of that row is at or beside the column. */
bool map_is_row_end(const App *app, int stage, int x);

#endif
