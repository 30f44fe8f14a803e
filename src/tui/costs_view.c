/* The layers by cost, dearest first. */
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
    const Session *session = &app->shell->session;
    int count = scroll->count = session->now.plan.layer_count;
    long revision = listing_follows_cuts(session) ? session->revision : -session->listing_revision;
    if (app->costs.revision == revision)
        return;
    app->costs.revision = revision;
    app->costs.positions = alloc_resize(app->costs.positions, count, sizeof(int));
    double *costs = NEW(double, count);
    for (int i = 0; i < count; i++) {
        double values[HEAT_COUNT];
        listing_measure(session, i, i + 1, values);
        costs[i] = fmax(values[app->costs.by], -1);
        app->costs.positions[i] = i;
    }
    qsort_r(app->costs.positions, count, sizeof(int), compare_costs, costs);
    free(costs);
}

static void draw(App *app, const Scroll *scroll, Rect area)
{
    enum { STAGE_WIDTH = 4 };
    const State *now = &app->shell->session.now;
    ListColumns columns = heat_columns(app, area.width, STAGE_WIDTH);
    Pen heading = pen_at(area, 0);
    draw_heat_heading(app, columns, app->costs.by, heading);
    pen_text(&heading, STYLE_DIM, "stage");
    for (int i = scroll->top; i < MIN(scroll->count, scroll->top + scroll->height); i++) {
        int position = app->costs.positions[i];
        ListRow row = {
            .first = position, .end = position + 1, .stage = plan_stage_at(&now->plan, position)};
        Pen pen = pen_at(area, 1 + i - scroll->top);
        pen_printf(&pen, STYLE_DIM, "%*d ", STAGE_WIDTH + 1, row.stage);
        draw_heat_row(app, columns, row, NULL, i == scroll->cursor, pen);
    }
}

static void moved(App *app, int row)
{
    app->shell->cursor = app->costs.positions[row];
    app->shell->on_cut = false;
}

static bool matches(App *app, int row, const char *pattern)
{
    return layer_matches(app, app->costs.positions[row], pattern);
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
    free(app->costs.positions);
}

const View costs_view = {.name = "costs",
                         .hints =
                             "? help, h/l sort by, Enter go to layer, / find, Tab view, Esc back",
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
