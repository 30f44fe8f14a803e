/* The whole plan at once: a row for each stage, and a cell for each layer. */
#include "tui/map_view.h"

#include "base/text.h"
#include "export/summary.h"
#include "tui/heat_row.h"
#include "tui/meters.h"
#include "tui/panels.h"

enum {
    TIME_WIDTH = 10,
    MEMORY_FIGURE_WIDTH = 13,
    WIDEST_CELL = 6,
    DETAIL_ROWS = 2,
    LEAST_INSPECTOR_ROWS = 6
};

static Label row_name(const Plan *plan, int stage)
{
    int replicas = plan->replicas[stage];
    return label_of(replicas > 1 && !plan_is_uniform(plan) ? "stage %d x%d" : "stage %d", stage,
                    replicas);
}

/* Of the columns that hold the cells and the mark after them. */
static Rect cell_area(const App *app)
{
    const Plan *plan = &app->shell->session.now.plan;
    Rect area = app_list_area(app);
    int name = draw_width(label_of("stage %d ", plan->stage_count - 1).text);
    name += plan_is_uniform(plan) ? 0 : 4;
    int memory = MEMORY_FIGURE_WIDTH + (area.width < 70 ? 0 : area.width / 7);
    area.x += name;
    area.width -= name + TIME_WIDTH + memory + 1;
    return area;
}

/* It leaves the longest row some room to grow. */
static MapScale choose_scale(const App *app)
{
    const Plan *plan = &app->shell->session.now.plan;
    int longest = 1, width = cell_area(app).width - 1;
    for (int stage = 0; stage < plan->stage_count; stage++)
        longest = MAX(longest, plan_stage_size(plan, stage));
    return (MapScale){.layers = (longest + width - 1) / width,
                      .columns = CLAMP(width * 5 / 6 / longest, 1, WIDEST_CELL)};
}

static int cell_count(const App *app, int stage)
{
    int layers = app->map_scale.layers;
    return (plan_stage_size(&app->shell->session.now.plan, stage) + layers - 1) / layers;
}

static int end_column(const App *app, int stage)
{
    Rect area = cell_area(app);
    return area.x + MIN(area.width - 1, cell_count(app, stage) * app->map_scale.columns);
}

int map_position_at(const App *app, int stage, int x)
{
    int cell = MAX(0, x - cell_area(app).x) / app->map_scale.columns;
    return app->shell->session.now.plan.first[stage] + cell * app->map_scale.layers;
}

bool map_is_row_end(const App *app, int stage, int x)
{
    int past = x - end_column(app, stage);
    return past == 0 || past == 1 || (past == -1 && app->map_scale.columns > 1);
}

static int cursor_stage(const App *app)
{
    return plan_stage_at(&app->shell->session.now.plan, app->shell->cursor) - app->shell->on_cut;
}

static void update(App *app, Scroll *scroll)
{
    if (!app->drag.cut) /* cells must not shift under the pointer */
        app->map_scale = choose_scale(app);
    scroll->count = app->shell->session.now.plan.stage_count;
    scroll->cursor = cursor_stage(app);
    scroll->height -= DETAIL_ROWS;
}

/* To the cell straight above or below. */
static void moved(App *app, int stage)
{
    Shell *shell = app->shell;
    const Plan *plan = &shell->session.now.plan;
    int offset = shell->cursor - plan->first[cursor_stage(app)];
    shell->cursor = MIN(plan->first[stage] + offset, plan->first[stage + 1] - 1);
    shell->on_cut = false;
}

static double cell_value(const App *app, int stage, int cell)
{
    const Session *session = &app->shell->session;
    int first = session->now.plan.first[stage] + cell * app->map_scale.layers;
    int end = MIN(first + app->map_scale.layers, session->now.plan.first[stage + 1]);
    return overview_value(session, app->shade, first, end);
}

static double hottest_cell(const App *app)
{
    double most = 0;
    for (int stage = 0; stage < app->shell->session.now.plan.stage_count; stage++)
        for (int cell = 0; cell < cell_count(app, stage); cell++)
            most = fmax(most, cell_value(app, stage, cell));
    return most;
}

static void draw_cells(const App *app, int stage, double most, Pen pen)
{
    const Shell *shell = app->shell;
    const Plan *plan = &shell->session.now.plan;
    MapScale scale = app->map_scale;
    Pen cells = pen_field(&pen, end_column(app, stage) - pen.x);
    int offset = shell->cursor - plan->first[stage];
    bool has_cursor = stage == cursor_stage(app) && !shell->on_cut;
    for (int cell = 0; cells.x < cells.end; cell++) {
        Pen own = pen_field(&cells, scale.columns);
        double value = cell_value(app, stage, cell);
        for (int i = 0; i < MAX(1, scale.columns - 1); i++) /* the last parts it from the next */
            pen_cell(&own, value, most, has_cursor && offset / scale.layers == cell);
    }
    bool active = stage + 1 == shell_active_cut(shell);
    if (stage + 1 < plan->stage_count)
        pen_text(&pen, !active ? STYLE_CUT : shell->on_cut ? STYLE_CURSOR : STYLE_ACCENT, "┃");
}

static void draw_stage(const App *app, int stage, double most, Pen pen)
{
    const Session *session = &app->shell->session;
    const Prediction *prediction = &session->prediction;
    const StagePrediction *own = &prediction->stages[stage];
    Study study = session_study(session);
    Rect area = cell_area(app);
    Pen name = pen_field(&pen, area.x - pen.x);
    pen_text(&name, stage == cursor_stage(app) ? STYLE_ACCENT : STYLE_PLAIN,
             row_name(&session->now.plan, stage).text);
    draw_cells(app, stage, most, pen_field(&pen, area.width));
    bool limits = meter_limiting_rank(prediction) == own->rank;
    Pen time = pen_field(&pen, TIME_WIDTH);
    pen_right(
        &time, limits ? STYLE_BAD : STYLE_PLAIN,
        label_of("%s %s", format_duration(study_shown_ms(&study, stage)).text, limits ? "◀" : " ")
            .text);
    pen.x++;
    draw_memory_meter(session->setup, &prediction->ranks[own->rank].memory, pen);
}

static void draw_heading(const App *app, double most, Pen pen)
{
    const ShadeKind *kind = &shade_kinds[app->shade];
    Rect area = cell_area(app);
    Pen left = pen_field(&pen, area.x + area.width - pen.x + TIME_WIDTH - 7);
    pen_printf(&left, STYLE_BOLD, "map: %s  ", shade_meaning(&app->shell->session, app->shade));
    for (int level = 0; level < HEAT_LEVELS; level += 1 + (level < HEAT_LEVELS - 2))
        pen_cell(&left, level + 0.5, HEAT_LEVELS, false);
    pen_printf(&left, STYLE_DIM, " %s", most > 0 ? kind->format(most).text : "");
    if (app->map_scale.layers > 1)
        pen_printf(&left, STYLE_DIM, " for %d layers", app->map_scale.layers);
    pen_text(&pen, STYLE_DIM, " time   memory");
}

/* The layer or the cut at the cursor, and its stage. */
static void draw_detail(const App *app, Pen pen)
{
    const Shell *shell = app->shell;
    Study study = session_study(&shell->session);
    int stage = cursor_stage(app);
    const StagePrediction *own = &study.prediction->stages[stage];
    Label gpus = summary_rank_gpus(study.setup, &study.prediction->ranks[own->rank].placement);
    Label recomputation = summary_recomputation(&study, stage);
    if (*recomputation.text)
        pen_right(&pen, STYLE_ACCENT, label_of("  %s", recomputation.text).text);
    pen_right(&pen, STYLE_DIM,
              label_of("  %d layer%s on %s", plan_stage_size(study.plan, stage),
                       text_plural(plan_stage_size(study.plan, stage)), gpus.text)
                  .text);
    if (shell->on_cut) {
        pen_printf(&pen, STYLE_BOLD, "cut %d", stage + 1);
        pen_printf(&pen, STYLE_PLAIN, "  %s", summary_cut(&study, stage + 1).text);
        return;
    }
    double value = overview_value(&shell->session, app->shade, shell->cursor, shell->cursor + 1);
    pen_printf(&pen, STYLE_BOLD, "%s  ", shade_kinds[app->shade].format(value).text);
    pen_clipped(&pen, STYLE_PLAIN,
                listing_name(&study.setup->model->layers[study.plan->order[shell->cursor]]));
}

static void draw(App *app, const Scroll *scroll, Rect area)
{
    double most = hottest_cell(app);
    int shown = MIN(scroll->count - scroll->top, scroll->height);
    draw_heading(app, most, pen_at(area, 0));
    for (int i = 0; i < shown; i++)
        draw_stage(app, scroll->top + i, most, pen_at(area, 1 + i));
    Pen legend = pen_at(area, 1 + shown);
    legend.x = MAX(legend.x, legend.end - MEMORY_LEGEND_WIDTH);
    draw_memory_legend(app->shell->session.setup, legend);
    draw_detail(app, pen_at(area, shown + DETAIL_ROWS));
    int used = 2 + shown + DETAIL_ROWS;
    if (area.height - used >= LEAST_INSPECTOR_ROWS)
        draw_inspector(app, (Rect){area.x, area.y + used, area.width, area.height - used});
}

static bool matches(App *app, int stage, const char *pattern)
{
    const Plan *plan = &app->shell->session.now.plan;
    for (int position = plan->first[stage]; position < plan->first[stage + 1]; position++)
        if (layer_matches(app, position, pattern)) {
            app->shell->cursor = position;
            app->shell->on_cut = false;
            return true;
        }
    return false;
}

static bool inspect(App *app, int stage, Error *error)
{
    return shell_run(app->shell, "inspect", error);
}

static bool next_cell(App *app, int stage, int direction, Error *error)
{
    Shell *shell = app->shell;
    int step = shell->on_cut ? (direction - 1) / 2 : direction * app->map_scale.layers;
    shell->cursor = CLAMP(shell->cursor + step, 0, shell->session.now.plan.layer_count - 1);
    shell->on_cut = false;
    return true;
}

const View map_view = {
    .name = "map",
    .hints = "? help, H shade, J/K move cut, B balance, r recompute, Enter inspect, Esc back, "
             "h/l layer, s split, m merge, </> move layer, d GPU, u undo",
    .has_cursor = true,
    .heading_rows = 1,
    .update = update,
    .draw = draw,
    .moved = moved,
    .matches = matches,
    .select = inspect,
    .sideways = next_cell};
