#include "base/alloc.h"
#include "export/summary.h"
#include "tui/panels.h"

#include <math.h>

/* A stage panel that is too short for every rank has a row of sparks for time and one for memory,
 * and then the ranks that matter. */
enum { SPARK_ROWS = 2, MOST_CHOSEN = 64 };

static const struct {
    const char *name, *glyph;
    Style style;
} time_parts[] = {{"compute", "█", STYLE_GRADIENTS},
                  {"sync", "▒", STYLE_OPTIMIZER},
                  {"send", "░", STYLE_ACTIVATIONS}},
  memory_parts[] = {{"weights", "█", STYLE_WEIGHTS},
                    {"grad", "▓", STYLE_GRADIENTS},
                    {"optim", "▒", STYLE_OPTIMIZER},
                    {"activ", "░", STYLE_ACTIVATIONS},
                    {"other", "▁", STYLE_DIM}};

static bool is_compact(const App *app)
{
    return app->shell->session.prediction.rank_count >= app->layout.stages.height;
}

static int cursor_rank(const Shell *shell)
{
    return shell->session.prediction.stages[plan_stage_at(&shell->session.now.plan, shell->cursor)]
        .rank;
}

static int limiting_rank(const Prediction *prediction)
{
    return prediction->limit == LIMIT_LINK ? prediction->stages[prediction->limit_at].rank
                                           : prediction->limit_at;
}

/* The slowest, the fullest, and as many around the cursor as there is room for; ascending. */
static int choose_ranks(const App *app, int *chosen)
{
    const Prediction *prediction = &app->shell->session.prediction;
    int room = MIN(MOST_CHOSEN, app->layout.stages.height - SPARK_ROWS), count = 0;
    int here = cursor_rank(app->shell);
    bool *taken = NEW(bool, prediction->rank_count);
    for (int i = 0; count < room && i < 2 * prediction->rank_count; i++) {
        int rank =
            i == 0   ? (prediction->fits ? limiting_rank(prediction) : prediction->fullest_rank)
            : i == 2 ? (prediction->fits ? prediction->fullest_rank : limiting_rank(prediction))
                     : here + (i < 2   ? 0
                               : i % 2 ? (i - 1) / 2
                                       : 1 - i / 2);
        if (rank < 0 || rank >= prediction->rank_count || taken[rank])
            continue;
        taken[rank] = true;
        count++;
    }
    for (int rank = 0, i = 0; i < count; rank++)
        if (taken[rank])
            chosen[i++] = rank;
    free(taken);
    return count;
}

int stages_rank_at(const App *app, int y)
{
    int chosen[MOST_CHOSEN], row = y - app->layout.stages.y - (is_compact(app) ? SPARK_ROWS : 1);
    if (!is_compact(app))
        return row < app->shell->session.prediction.rank_count ? row : -1;
    return row >= 0 && row < choose_ranks(app, chosen) ? chosen[row] : -1;
}

/* The part of an overlapped transfer that outlasts the rank's own work shows as sending. */
static double sending_ms(const Prediction *prediction, int rank)
{
    const RankPrediction *own = &prediction->ranks[rank];
    bool limits = prediction->limit == LIMIT_LINK && limiting_rank(prediction) == rank;
    double transfer_ms = limits && isnan(prediction->step_ms) ? prediction->period_ms : 0;
    return own->link_share_ms + fmax(0, transfer_ms - own->busy_ms);
}

static void draw_time(const Prediction *prediction, int r, Pen pen)
{
    const RankPrediction *rank = &prediction->ranks[r];
    double parts_ms[] = {rank->compute_share_ms, rank->sync_share_ms, sending_ms(prediction, r)};
    bool limits = limiting_rank(prediction) == r;
    Segment segments[COUNT_OF(time_parts)];
    for (int i = 0; i < COUNT_OF(time_parts); i++)
        segments[i] = (Segment){parts_ms[i] / prediction->period_ms, time_parts[i].style,
                                time_parts[i].glyph};
    if (limits)
        segments[0].style = STYLE_BAD;
    /* Under a synchronous schedule, times are for a whole step. */
    double ms = (parts_ms[0] + parts_ms[1] + parts_ms[2]) * prediction_cost_ms(prediction) /
                prediction->period_ms;
    pen_right(
        &pen, limits ? STYLE_BAD : STYLE_PLAIN,
        label_of(" %7s %s", format_duration(isnan(ms) ? 0 : ms).text, limits ? "◀" : " ").text);
    pen_bar(&pen, segments, COUNT_OF(segments));
}

static void draw_memory(const Memory *memory, Pen pen)
{

    Segment segments[COUNT_OF(memory_parts)];
    for (int i = 0; i < COUNT_OF(memory_parts); i++)
        segments[i] = (Segment){memory->bytes[i] / MAX(memory->capacity, memory->total),
                                memory_parts[i].style, memory_parts[i].glyph};
    Label used = label_of("%s/%s GB", format_figure(memory->total / 1e9).text,
                          format_figure(memory->capacity / 1e9).text);
    bool over = memory->total > memory->capacity;
    pen_right(&pen, over ? STYLE_ALARM : STYLE_PLAIN,
              label_of(" %s%12s", over ? "OVER " : "", used.text).text);
    pen_bar(&pen, segments, COUNT_OF(segments));
    pen_fill(&pen, STYLE_DIM, "·");
}

static int time_width(Pen pen)
{
    return (pen.end - pen.x) * 9 / 20;
}

static void draw_rank(const App *app, int r, Pen pen)
{
    const Prediction *prediction = &app->shell->session.prediction;
    const RankPrediction *rank = &prediction->ranks[r];
    Pen left = pen_field(&pen, time_width(pen));
    Pen name = pen_field(&left, prediction->rank_count > 10 ? 10 : 8);
    bool over = rank->memory.total > rank->memory.capacity;
    pen_text(&name,
             over                           ? STYLE_ALARM
             : r == cursor_rank(app->shell) ? STYLE_ACCENT
                                            : STYLE_PLAIN,
             prediction_rank_name(prediction, r).text);
    draw_time(prediction, r, left);
    GpuSpan last = prediction->ranks[prediction->rank_count - 1].placement.gpus;
    last.count += prediction->gpus > prediction->rank_count && last.count == 1;
    Pen gpus = pen_field(&pen, draw_width(summary_gpus(last).text) + 2);
    pen_printf(&gpus, STYLE_DIM, " %s", summary_gpus(rank->placement.gpus).text);
    draw_memory(&rank->memory, pen);
}

static void draw_legend(const Prediction *prediction, Pen pen)
{
    Pen left = pen_field(&pen, time_width(pen));
    pen_text(&left, STYLE_DIM, isnan(prediction->step_ms) ? "period  " : "step    ");
    for (int i = 0; i < COUNT_OF(time_parts); i++) {
        pen_text(&left, time_parts[i].style, time_parts[i].glyph);
        pen_printf(&left, STYLE_DIM, "%s ", time_parts[i].name);
    }
    pen_text(&pen, STYLE_DIM, " memory ");
    for (int i = 0; i < COUNT_OF(memory_parts); i++) {
        pen_text(&pen, memory_parts[i].style, memory_parts[i].glyph);
        pen_printf(&pen, STYLE_DIM, "%s ", memory_parts[i].name);
    }
}

/* Each column shows the worst of the ranks that fall in it. */
static void draw_sparks(const App *app, bool memory, Pen pen)
{
    const Prediction *prediction = &app->shell->session.prediction;
    long count = prediction->rank_count;
    pen_printf(&pen, STYLE_DIM, "%-10s", memory ? "memory" : "time");
    long room = pen.end - pen.x, width = count > room ? room : room / count * count;
    for (long column = 0; column < width; column++) {
        long first = column * count / width, end = MAX(first + 1, (column + 1) * count / width);
        double share = 0;
        for (const RankPrediction *rank = prediction->ranks + first; rank < prediction->ranks + end;
             rank++)
            share = fmax(share, memory ? rank->memory.total / rank->memory.capacity
                                       : rank->busy_ms / prediction->period_ms);
        if (memory && share > 1)
            pen_text(&pen, STYLE_ALARM, "!");
        else
            pen_spark(&pen, heat_style(share), share);
    }
}

void draw_stages(const App *app, Rect area)
{
    if (!is_compact(app)) {
        draw_legend(&app->shell->session.prediction, pen_at(area, 0));
        for (int r = 0; r < app->shell->session.prediction.rank_count; r++)
            draw_rank(app, r, pen_at(area, 1 + r));
        return;
    }
    int chosen[MOST_CHOSEN], count = choose_ranks(app, chosen);
    draw_sparks(app, false, pen_at(area, 0));
    draw_sparks(app, true, pen_at(area, 1));
    for (int i = 0; i < count; i++)
        draw_rank(app, chosen[i], pen_at(area, SPARK_ROWS + i));
}
