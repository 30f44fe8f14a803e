/* The bars of each stage's time, and of its GPUs' memory. */
#include "base/alloc.h"
#include "export/measured.h"
#include "export/summary.h"
#include "tui/meters.h"
#include "tui/panels.h"

#include <math.h>

/* A stage panel that is too short for every rank has a row of sparks for time and one for memory,
 * and then the ranks that matter. */
enum { SPARK_ROWS = 2, MOST_CHOSEN = 64 };

static bool is_compact(const App *app)
{
    return app->shell->session.prediction.rank_count >= app->layout.stages.height;
}

static int cursor_rank(const Shell *shell)
{
    return shell->session.prediction.stages[plan_stage_at(&shell->session.now.plan, shell->cursor)]
        .rank;
}

/* The slowest, the fullest, and as many around the cursor as there is room for; ascending. */
static int choose_ranks(const App *app, int *chosen)
{
    const Prediction *prediction = &app->shell->session.prediction;
    int room = MIN(MOST_CHOSEN, app->layout.stages.height - SPARK_ROWS), count = 0;
    int here = cursor_rank(app->shell), slowest = meter_limiting_rank(prediction);
    int foremost[] = {prediction->fits ? slowest : prediction->fullest_rank, here,
                      prediction->fits ? prediction->fullest_rank : slowest};
    bool *taken = NEW(bool, prediction->rank_count);
    for (int i = 0; count < room && i < 2 * prediction->rank_count; i++) {
        int rank = i < COUNT_OF(foremost) ? foremost[i]
                   : i % 2                ? here + (i - 1) / 2
                                          : here + 1 - i / 2;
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

static int time_width(Pen pen)
{
    return (pen.end - pen.x) * 9 / 20;
}

static int widest_gpus(const Session *session)
{
    int width = 0;
    for (int r = 0; r < session->prediction.rank_count; r++) {
        Label gpus = summary_rank_gpus(session->setup, &session->prediction.ranks[r].placement);
        width = MAX(width, draw_width(gpus.text));
    }
    return width;
}

/* At the right, in a field of one width for all ranks. */
static void draw_logged(const Study *study, int rank, Pen *pen)
{
    Pair memory = measured_memory(study, rank);
    if (study->run->measured.out_of_memory && run_full_rank(study->run) == rank)
        pen_right(pen, STYLE_ALARM, " log FULL");
    else
        pen_right(pen, measured_is_far(memory) ? STYLE_WARNING : STYLE_DIM,
                  label_of(" log %4s", format_figure(memory.measured / 1e9).text).text);
}

static void draw_rank(const App *app, int r, int gpus_width, Pen pen)
{
    const Prediction *prediction = &app->shell->session.prediction;
    const RankPrediction *rank = &prediction->ranks[r];
    Pen left = pen_field(&pen, time_width(pen));
    Pen name = pen_field(&left, prediction->rank_count > 10 ? 10 : 8);
    bool over = memory_excess_bytes(&rank->memory) > 0;
    pen_text(&name,
             over                           ? STYLE_ALARM
             : r == cursor_rank(app->shell) ? STYLE_ACCENT
                                            : STYLE_PLAIN,
             prediction_rank_name(prediction, r).text);
    draw_time_meter(prediction, r, left);
    Pen gpus = pen_field(&pen, gpus_width + 2);
    pen_printf(&gpus, STYLE_DIM, " %s",
               summary_rank_gpus(app->shell->session.setup, &rank->placement).text);
    Study study = session_study(&app->shell->session);
    if (study.as_run && study.run->measured.rank_count + study.run->measured.out_of_memory)
        draw_logged(&study, r, &pen);
    draw_memory_meter(app->shell->session.setup, &rank->memory, pen);
}

static void draw_legend(const Session *session, Pen pen)
{
    const Prediction *prediction = &session->prediction;
    Pen left = pen_field(&pen, time_width(pen));
    pen_text(&left, STYLE_DIM,
             prediction_decodes(prediction) ? "token   "
             : isnan(prediction->step_ms)   ? "period  "
                                            : "step    ");
    draw_time_legend(prediction, left);
    pen_text(&pen, STYLE_DIM, " memory ");
    draw_memory_legend(session->setup, pen);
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
    int gpus_width = widest_gpus(&app->shell->session);
    if (!is_compact(app)) {
        draw_legend(&app->shell->session, pen_at(area, 0));
        for (int r = 0; r < app->shell->session.prediction.rank_count; r++)
            draw_rank(app, r, gpus_width, pen_at(area, 1 + r));
        return;
    }
    int chosen[MOST_CHOSEN], count = choose_ranks(app, chosen);
    draw_sparks(app, false, pen_at(area, 0));
    draw_sparks(app, true, pen_at(area, 1));
    for (int i = 0; i < count; i++)
        draw_rank(app, chosen[i], gpus_width, pen_at(area, SPARK_ROWS + i));
}
