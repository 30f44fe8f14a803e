/* One layer, or one fold of layers, with its heat columns. */
#ifndef STAGECUT_HEAT_ROW_H
#define STAGECUT_HEAT_ROW_H

#include "tui/app.h"

ListColumns heat_columns(const App *app, int width, int lanes);
/* `sorted_by` is marked, unless it is HEAT_COUNT. */
void draw_heat_heading(const App *app, ListColumns columns, Heat sorted_by, Pen pen);
/* The name, and then the figures. The pen is past the gutter. */
void draw_heat_row(const App *app, ListColumns columns, ListRow row, bool at_cursor, Pen pen);
/* Whether a layer's name, id or module holds the pattern, in any letter case. */
bool layer_matches(const App *app, int position, const char *pattern);
/* Whether any of its layers does, or its part. */
bool row_matches(const App *app, ListRow row, const char *pattern);

#endif
