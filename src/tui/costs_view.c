/* The rows of the layer list by cost, dearest first. */
#include "base/alloc.h"
#include "tui/heat_row.h"

#include <math.h>

static int compare_costs(const void *a, const void *b, void *context)
{
    const double *costs = context;
    int left = *(const int *)a, right = *(const int *)b;
    return costs[left] == costs[right] ? left - right : costs[left] < costs[right] ? 1 : -1;
}

static void update(App *app, Scroll *scroll)
{
    const Listing *listing = &app->listing;
    if (app->costs.revision == listing->rows_revision)
        return;
    app->costs.revision = listing->rows_revision;
    app->costs.rows = alloc_resize(app->costs.rows, listing->count, sizeof(int));
    double *costs = NEW(double, listing->count);
    scroll->count = 0;
    for (int i = 0; i < listing->count; i++) {
        ListRow row = listing->items[i];
        if (row.first == row.end || row.part)
            continue;
        double values[HEAT_COUNT];
        listing_measure(&app->shell->session, row.first, row.end, values);
        costs[i] = fmax(values[app->costs.by], -1);
        app->costs.rows[scroll->count++] = i;
    }
    qsort_r(app->costs.rows, scroll->count, sizeof(int), compare_costs, costs);
    free(costs);
}

static ListRow row_at(const App *app, int index)
{
    return app->listing.items[app->costs.rows[index]];
}

static void draw(App *app, const Scroll *scroll, Rect area)
{
    enum { STAGE_WIDTH = 4 };
    ListColumns columns = heat_columns(app, area.width, STAGE_WIDTH);
    Pen heading = pen_at(area, 0);
    draw_heat_heading(app, columns, app->costs.by, heading);
    pen_text(&heading, STYLE_DIM, "stage");
    for (int i = scroll->top; i < MIN(scroll->count, scroll->top + scroll->height); i++) {
        ListRow row = row_at(app, i);
        Pen pen = pen_at(area, 1 + i - scroll->top);
        pen_printf(&pen, STYLE_DIM, "%*d ", STAGE_WIDTH + 1, row.stage);
        draw_heat_row(app, columns, row, i == scroll->cursor, pen);
    }
}

static void moved(App *app, int row)
{
    app->shell->cursor = row_at(app, row).end - 1;
    app->shell->on_cut = false;
}

static bool matches(App *app, int row, const char *pattern)
{
    return row_matches(app, row_at(app, row), pattern);
}

static bool show_in_list(App *app, int row, Error *error)
{
    moved(app, row);
    app_show(app, VIEW_LAYERS);
    return true;
}

static bool sort_by_next(App *app, int row, int direction, Error *error)
{
    app->costs.by = (app->costs.by + HEAT_COUNT + direction) % HEAT_COUNT;
    app->costs.revision = 0;
    app->scrolls[VIEW_COSTS].cursor = 0;
    return true;
}

static void release(App *app)
{
    free(app->costs.rows);
}

const View costs_view = {
    .name = "costs",
    .hints = "? help, h/l sort by, Enter go to layer, z fold, / find, Tab view, Esc back",
    .shows_stages = true,
    .has_cursor = true,
    .heading_rows = 1,
    .update = update,
    .draw = draw,
    .moved = moved,
    .matches = matches,
    .select = show_in_list,
    .sideways = sort_by_next,
    .release = release};
