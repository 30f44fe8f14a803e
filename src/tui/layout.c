#include "tui/layout.h"

#include "base/alloc.h"

enum { SIDE_FROM_COLUMNS = 180 };

static Rect take_top(Rect *area, int height)
{
    Rect taken = {area->x, area->y, area->width, height};
    area->y += height;
    area->height -= height;
    return taken;
}

static Rect take_bottom(Rect *area, int height)
{
    area->height -= height;
    return (Rect){area->x, area->y + area->height, area->width, height};
}

Layout layout_screen(int columns, int rows, int ranks)
{
    Layout layout = {0};
    Rect rest = {0, 0, columns, rows};
    layout.header = take_top(&rest, 2);
    layout.footer = take_bottom(&rest, 1);
    bool beside = ranks && columns >= SIDE_FROM_COLUMNS && rows >= 20;
    int stage_rows = ranks + 1; /* with the legend */
    if (ranks && !beside)
        layout.stages = take_bottom(&rest, stage_rows <= rows * 2 / 5 ? stage_rows : rows / 4);
    if (ranks)
        layout.strip = take_bottom(&rest, 1);
    layout.tabs = take_bottom(&rest, 1);
    if (beside) {
        int width = MAX(80, columns * 3 / 8);
        rest.width -= width + 2;
        layout.side = (Rect){rest.width + 2, rest.y, width, rest.height};
        layout.stages = take_top(&layout.side, MIN(stage_rows, rest.height * 3 / 5));
        take_top(&layout.side, 1);
    }
    layout.body = rest;
    return layout;
}

ListColumns layout_columns(int width, int lanes, int longest_name, bool divided)
{
    static const int weights[2][HEAT_COLUMNS] = {{8, 6, 6, 4}, {15, 3, 4, 2}};
    ListColumns columns = {.lanes = MIN(lanes, width < 100 ? 4 : width / 12)};
    int spare = width - (columns.lanes + 2) - HEAT_COLUMNS * (1 + FIGURE_WIDTH);
    int bars = spare < 20 ? 0 : MAX(spare * 5 / 9, spare - MAX(longest_name, 8) - 1);
    columns.name = spare;
    for (int c = 0; c < HEAT_COLUMNS; c++) {
        columns.bars[c] = bars * weights[divided][c] / 24;
        columns.name -= columns.bars[c];
    }
    return columns;
}

bool rect_holds(Rect area, int x, int y)
{
    return x >= area.x && x < area.x + area.width && y >= area.y && y < area.y + area.height;
}
