/* The whole model in one line, with its cuts. */
#include "base/alloc.h"
#include "tui/panels.h"

#include <math.h>

enum { LABEL_WIDTH = 6 };

static int strip_width(const App *app)
{
    return app->layout.strip.width - LABEL_WIDTH;
}

static int layer_count(const App *app)
{
    return app->shell->session.now.plan.layer_count;
}

static int column_of(const App *app, int position)
{
    return (int)((long)position * strip_width(app) / layer_count(app));
}

int strip_position_at(const App *app, int x)
{
    double share = (x - LABEL_WIDTH + 0.5) / strip_width(app);
    return (int)CLAMP(lround(share * layer_count(app)), 0, layer_count(app) - 1);
}

int strip_cut_at(const App *app, int x)
{
    const Plan *plan = &app->shell->session.now.plan;
    int nearest = 0, least = 2;
    for (int cut = 1; cut < plan->stage_count; cut++) {
        int distance = abs(column_of(app, plan->first[cut]) + LABEL_WIDTH - x);
        if (distance < least) {
            least = distance;
            nearest = cut;
        }
    }
    return nearest;
}

/* The mean of the layers that fall in a column. */
static double column_value(const App *app, int column)
{
    long count = layer_count(app), width = strip_width(app);
    int end = (int)(((column + 1) * count + width - 1) / width);
    int first = (int)MIN((column * count + width - 1) / width, end - 1);
    return overview_value(&app->shell->session, app->shade, first, end) / (end - first);
}

void draw_strip(const App *app, Rect area)
{
    const Plan *plan = &app->shell->session.now.plan;
    int width = strip_width(app), active = shell_active_cut(app->shell);
    double most = 0, *values = NEW(double, width);
    for (int column = 0; column < width; column++) {
        values[column] = column_value(app, column);
        most = fmax(most, values[column]);
    }
    Pen pen = pen_at(area, 0);
    pen_printf(&pen, STYLE_DIM, "%-*s", LABEL_WIDTH,
               app->shade == SHADE_KEPT ? listing_heat_name(&app->shell->session, HEAT_KEPT)
                                        : shade_kinds[app->shade].label);
    int cursor = column_of(app, app->shell->cursor) + (width >= 3 * plan->layer_count);
    for (int column = 0; column < width; column++) {
        pen_cell(&pen, values[column], most, column == cursor && !app->shell->on_cut);
    }
    free(values);
    /* Where marks would hide the model, only those near the cursor are drawn. */
    int reach = plan->stage_count > width / 4 ? 1 : plan->stage_count;
    for (int cut = MAX(1, active - reach); cut < MIN(plan->stage_count, active + reach + 1);
         cut++) {
        pen.x = area.x + LABEL_WIDTH + column_of(app, plan->first[cut]);
        pen_text(&pen, cut == active ? STYLE_ACCENT : STYLE_BOLD, "┃");
    }
}
