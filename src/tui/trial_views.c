#include "tui/trial_views.h"

#include "base/alloc.h"
#include "base/text.h"
#include "export/summary.h"
#include "export/trial_table.h"
#include "optimize/sweep.h"
#include "tui/page.h"

#include <math.h>

static TableId table_of(ViewId view)
{
    return view == VIEW_COMPARE    ? TABLE_COMPARE
           : view == VIEW_SWEEP    ? TABLE_SWEEP
           : view == VIEW_FRONTIER ? TABLE_FRONTIER
                                   : TABLE_SEARCH;
}

static const Trials *trials_of(const App *app)
{
    return &app->shell->tables[table_of(app->view)].trials;
}

const char *trial_view_catch_up(App *app)
{
    TrialTable *table = &app->shell->tables[table_of(app->view)];
    bool stale = table->revision != app->shell->session.revision;
    table->revision = app->shell->session.revision; /* so that a failure is not tried again */
    return stale ? views[app->view]->name : NULL;
}

void trial_view_gave_way(App *app)
{
    app->shell->tables[table_of(app->work.view)].revision = 0;
}

static void update(App *app, Scroll *scroll)
{
    scroll->count = trials_of(app)->count;
    scroll->height -= 3; /* for the plan at the cursor */
}

typedef struct {
    int name, bar; /* widths */
    double most_throughput, most_bytes;
} Chart;

static void draw_heading(const App *app, Chart chart, Pen pen)
{
    const char *unit;
    trial_throughput(&trials_of(app)->items[0], &unit);
    pen_printf(&pen, STYLE_DIM, "%-*s%10s %*s%7s%9s %*s GPUs", chart.name,
               app->view == VIEW_SWEEP ? setting_table[app->shell->swept].name : "", unit,
               chart.bar, "", "gain", "memory", chart.bar / 2, "");
}

static void draw_trial(const App *app, const Trial *trial, Chart chart, bool at_cursor, Pen pen)
{
    const char *unit;
    double throughput = trial_throughput(trial, &unit);
    double gain = trial->samples_per_s / app->shell->session.prediction.samples_per_s;
    char *plan = trial_describe(trial);
    Pen name = pen_field(&pen, chart.name);
    pen_clipped(&name, at_cursor ? STYLE_CURSOR : STYLE_PLAIN,
                app->view == VIEW_SEARCH ? plan : trial->name);
    pen_fill(&name, at_cursor ? STYLE_CURSOR : STYLE_PLAIN, " ");
    pen_printf(&pen, trial->fits ? STYLE_BOLD : STYLE_DIM, "%10s ",
               summary_figure(throughput).text);
    Pen bar = pen_field(&pen, chart.bar);
    pen_bar(&bar,
            &(Segment){throughput / chart.most_throughput,
                       trial->fits ? STYLE_GRADIENTS : STYLE_DIM, trial->fits ? "█" : "░"},
            1);
    pen_printf(&pen, gain > 1.0005 ? STYLE_GOOD : STYLE_DIM, "%7s ", format_gain(gain).text);
    pen_printf(&pen, trial->fits ? STYLE_PLAIN : STYLE_ALARM, "%8s",
               trial->fits || chart.bar >= 8 ? format_size(trial->peak_bytes).text : "OVER");
    pen.x++;
    bar = pen_field(&pen, chart.bar / 2);
    if (trial->fits)
        pen_bar(&bar, &(Segment){trial->peak_bytes / chart.most_bytes, STYLE_ACTIVATIONS, "█"}, 1);
    else if (chart.bar >= 8)
        pen_text(&bar, STYLE_ALARM, "OVER");
    pen_printf(&pen, STYLE_PLAIN, "%5d  ", trial->gpus);
    if (app->view != VIEW_SEARCH && pen.end - pen.x > 10)
        pen_clipped(&pen, STYLE_DIM, plan);
    free(plan);
}

static void draw_detail(const Trial *trial, Rect area)
{
    char *plan = trial_describe(trial), *split = plan_split_text(&trial->plan);
    bool spelt = text_ends(plan, split) || trial->plan.stage_count == 1;
    char *text = text_format("%s%s%s%s%s", trial->name, *trial->name ? ": " : "", plan,
                             spelt ? "" : " split ", spelt ? "" : split);
    Strings lines = text_wrap(text, area.width, false);
    page_draw_lines(&lines, 0, false, area);
    strings_free(&lines);
    free(plan);
    free(split);
    free(text);
}

static void draw(App *app, const Scroll *scroll, Rect area)
{
    enum { FIGURES = 34 };
    const Trials *trials = trials_of(app);
    if (!trials->count)
        return;
    bool long_names = app->view == VIEW_SEARCH;
    Chart chart = {.bar = long_names ? CLAMP((area.width - FIGURES - 60) / 2, 0, 30)
                                     : CLAMP(area.width / 4, 8, 40)};
    chart.name = long_names ? MIN(70, area.width - FIGURES - chart.bar * 3 / 2) : 15;
    for (int i = 0; i < trials->count; i++) {
        const char *unit;
        chart.most_throughput =
            fmax(chart.most_throughput, trial_throughput(&trials->items[i], &unit));
        chart.most_bytes =
            fmax(chart.most_bytes, trials->items[i].fits * trials->items[i].peak_bytes);
    }
    draw_heading(app, chart, pen_at(area, 0));
    int shown = MIN(scroll->count - scroll->top, scroll->height);
    for (int i = 0; i < shown; i++)
        draw_trial(app, &trials->items[scroll->top + i], chart, scroll->top + i == scroll->cursor,
                   pen_at(area, 1 + i));
    draw_detail(&trials->items[scroll->cursor],
                (Rect){area.x, area.y + shown + 2, area.width, area.height - shown - 2});
}

bool trial_view_adopt(App *app, int row, Error *error)
{
    app->shell->last_table = table_of(app->view);
    if (!shell_run(app->shell, label_of("adopt %d", row + 1).text, error))
        return false;
    app_show(app, VIEW_LAYERS);
    return true;
}

/* Passes over the settings that cannot be swept for this model. */
static bool sweep_next(App *app, int row, int direction, Error *error)
{
    for (int id = app->shell->swept, tries = 0; tries < SETTING_COUNT; tries++) {
        id = (id + SETTING_COUNT + direction) % SETTING_COUNT;
        if (setting_table[id].swept &&
            shell_run(app->shell, label_of("sweep %s", setting_table[id].name).text, error))
            return true;
    }
    return false;
}

#define TRIAL_VIEW                                                                                 \
    .has_cursor = true, .heading_rows = 1, .update = update, .draw = draw,                         \
    .select = trial_view_adopt, .select_edits = true

const View compare_view = {.name = "compare",
                           .hints =
                               "? help, Enter adopt, c keep the current plan, Tab view, Esc back",
                           .catch_up = trial_view_catch_up,
                           .gave_way = trial_view_gave_way,
                           TRIAL_VIEW};
const View sweep_view = {.name = "sweep",
                         .hints = "? help, h/l what to vary, Enter adopt, Tab view, Esc back",
                         .catch_up = trial_view_catch_up,
                         .gave_way = trial_view_gave_way,
                         .sideways = sweep_next,
                         .sideways_edits = true,
                         TRIAL_VIEW};
const View search_view = {
    .name = "search", .hints = "? help, Enter adopt, j/k choose, Esc back", TRIAL_VIEW};
