/* Tokens/s for each GPU against tokens/s for each user, beside the plans on the frontier. */
#include "base/text.h"
#include "export/serving_text.h"
#include "export/summary.h"
#include "export/trial_table.h"
#include "tui/trial_views.h"

#include <math.h>

enum { LIST_WIDTH = 39, WIDE_LIST_WIDTH = 50, AXIS_WIDTH = 7, DETAIL_ROWS = 2, TICK_COLUMNS = 10 };

static const Look frontier_look = {"frontier", "●", STYLE_GOOD},
                  current_look = {"this plan", "○", STYLE_ACCENT},
                  now_look = {"now", "@", STYLE_WARNING}, other_look = {"others", "·", STYLE_DIM};

static const Trials *plans_of(const App *app)
{
    return &app->shell->tables[TABLE_FRONTIER].trials;
}

static void update(App *app, Scroll *scroll)
{
    scroll->count = plans_of(app)->count;
    scroll->height -= DETAIL_ROWS;
}

/* Both axes start at 0. */
typedef struct {
    Rect area;
    double most_user, most_gpu;
} Plot;

/* The least of 1, 2 and 5 times a power of ten that is no less. */
static double round_step(double least)
{
    double power = pow(10, floor(log10(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

static Plot plot_of(const LoadPoints *points, LoadPoint now, Rect area)
{
    Plot plot = {
        .area = {area.x + AXIS_WIDTH + 1, area.y + 1, area.width - AXIS_WIDTH - 1, area.height - 3},
        .most_user = now.user_tokens_per_s,
        .most_gpu = now.gpu_tokens_per_s};
    for (const LoadPoint *point = points->items; point < points->items + points->count; point++) {
        plot.most_user = fmax(plot.most_user, point->user_tokens_per_s);
        plot.most_gpu = fmax(plot.most_gpu, point->gpu_tokens_per_s);
    }
    return plot;
}

static int column_of(const Plot *plot, double user_tokens_per_s)
{
    return plot->area.x +
           (int)lround(fmin(1, user_tokens_per_s / plot->most_user) * (plot->area.width - 1));
}

static int row_of(const Plot *plot, double gpu_tokens_per_s)
{
    return plot->area.y +
           (int)lround(fmax(0, 1 - gpu_tokens_per_s / plot->most_gpu) * (plot->area.height - 1));
}

static void mark(const Plot *plot, LoadPoint point, Look look)
{
    int x = column_of(plot, point.user_tokens_per_s);
    pen_text(&(Pen){row_of(plot, point.gpu_tokens_per_s), x, x + 1}, look.style, look.glyph);
}

static void draw_axes(const Plot *plot)
{
    Rect area = plot->area;
    int left = area.x - 1 - AXIS_WIDTH, bottom = area.y + area.height, end = area.x + area.width;
    pen_text(&(Pen){area.y - 1, left + 1, end}, STYLE_DIM, "tokens/s/GPU");
    for (int y = area.y; y < bottom; y++)
        pen_text(&(Pen){y, area.x - 1, end}, STYLE_DIM, "│");
    double step = round_step(3 * plot->most_gpu / area.height);
    for (int i = 0; i * step <= plot->most_gpu; i++)
        pen_right(&(Pen){row_of(plot, i * step), left, area.x - 1}, STYLE_DIM,
                  summary_figure(i * step).text);
    pen_fill(&(Pen){bottom, area.x - 1, end}, STYLE_DIM, "─");
    pen_right(&(Pen){bottom, area.x, end}, STYLE_DIM, " tokens/s/user");
    step = round_step(TICK_COLUMNS * plot->most_user / area.width / 1.5);
    for (int i = 0; i * step <= plot->most_user; i++) {
        Label label = label_of("%g", i * step);
        int x = MIN(column_of(plot, i * step), end - draw_width(label.text));
        pen_text(&(Pen){bottom + 1, x, end}, STYLE_DIM, label.text);
    }
}

/* Points to the left of it are too slow. */
static void draw_limit(const Plot *plot, const Settings *settings)
{
    double least = 1000 / settings->max_tpot_ms;
    for (int row = 0; setting_given(settings, SET_MAX_TPOT) && least <= plot->most_user &&
                      row < plot->area.height;
         row++)
        pen_text(
            &(Pen){plot->area.y + row, column_of(plot, least), plot->area.x + plot->area.width},
            STYLE_BAD, "│");
}

/* What matters more is drawn later, over the rest. */
static void draw_plot(const App *app, int cursor, Rect area)
{
    const Session *session = &app->shell->session;
    const LoadPoints *points = &app->shell->load_points;
    const Trials *plans = plans_of(app);
    LoadPoint now = load_point_of(&session->prediction.serving, session->prediction.gpus);
    Plot plot = plot_of(points, now, area);
    draw_axes(&plot);
    draw_limit(&plot, &session->setup->settings);
    for (int i = 0; i < points->count; i++)
        mark(&plot, points->items[i], other_look);
    for (int i = 0; i < points->count; i++)
        if (!points->items[i].plan)
            mark(&plot, points->items[i], current_look);
    for (const Trial *plan = plans->items; plan < plans->items + plans->count; plan++)
        mark(&plot, load_point_of(&plan->serving, plan->gpus), frontier_look);
    if (session->prediction.fits)
        mark(&plot, now, now_look);
    const Trial *chosen = &plans->items[cursor];
    mark(&plot, load_point_of(&chosen->serving, chosen->gpus),
         (Look){.glyph = "●", .style = STYLE_CURSOR});
}

static void draw_plan(const Trial *plan, bool at_cursor, bool wide, Pen pen)
{
    LoadPoint point = load_point_of(&plan->serving, plan->gpus);
    Style style = at_cursor ? STYLE_CURSOR : plan->serving.too_slow ? STYLE_DIM : STYLE_PLAIN;
    pen_printf(&pen, style, "%5s %6s %5d ", summary_figure(point.user_tokens_per_s).text,
               summary_figure(point.gpu_tokens_per_s).text, point.concurrency);
    if (wide)
        pen_printf(&pen, style, "%9s  ", format_duration(plan->serving.ttft_ms).text);
    pen_clipped(&pen, style, trial_degrees(plan).text);
    pen_fill(&pen, style, " ");
}

static void draw_detail(const Trial *plan, Rect area)
{
    const Look *looks[] = {&frontier_look, &current_look, &now_look, &other_look};
    Pen legend = pen_at(area, area.height - 2), pen = pen_at(area, area.height - 1);
    for (int i = 0; i < COUNT_OF(looks); i++)
        pen_legend(&legend, looks[i]);
    char *text = trial_describe(plan);
    pen_printf(&pen, STYLE_BOLD, "%s  ", summary_ttft(&plan->serving).text);
    pen_clipped(&pen, STYLE_PLAIN, text);
    free(text);
}

static void draw(App *app, const Scroll *scroll, Rect area)
{
    const Trials *plans = plans_of(app);
    Pen heading = pen_at(area, 0);
    if (!plans->count && app->work.running)
        return;
    if (!plans->count || !prediction_decodes(&app->shell->session.prediction)) {
        pen_text(&heading, STYLE_WARNING,
                 "There is no frontier: it needs output-len, and a plan that fits.");
        return;
    }
    bool wide = area.width >= 120;
    Rect list = {area.x, area.y, wide ? WIDE_LIST_WIDTH : LIST_WIDTH, area.height};
    pen_printf(&heading, STYLE_DIM, "%5s %6s %5s %splan", "/user", "/GPU", "users",
               wide ? "     TTFT  " : "");
    for (int i = scroll->top; i < MIN(scroll->count, scroll->top + scroll->height); i++)
        draw_plan(&plans->items[i], i == scroll->cursor, wide, pen_at(list, 1 + i - scroll->top));
    draw_plot(app, scroll->cursor,
              (Rect){area.x + list.width, area.y, area.width - list.width, area.height - 1});
    draw_detail(&plans->items[scroll->cursor], area);
}

/* The list runs from right to left. */
static bool move_along(App *app, int row, int direction, Error *error)
{
    app_move_to(app, row - direction);
    return true;
}

const View frontier_view = {.name = "frontier",
                            .hints = "? help, Enter adopt, h/l or j/k choose, Esc back",
                            .has_cursor = true,
                            .heading_rows = 1,
                            .catch_up = trial_view_catch_up,
                            .gave_way = trial_view_gave_way,
                            .update = update,
                            .draw = draw,
                            .select = trial_view_adopt,
                            .select_edits = true,
                            .sideways = move_along};
