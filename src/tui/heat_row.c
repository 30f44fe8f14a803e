#include "tui/heat_row.h"

#include "base/alloc.h"
#include "base/text.h"
#include "framework/target.h"

#include <math.h>
#include <string.h>

static bool in_gigabytes(const App *app, Heat heat)
{
    return app->listing.most[heat] >= 1e10;
}

void draw_heat_heading(const App *app, ListColumns columns, Heat sorted_by, Pen pen)
{
    static const char *const names[] = {"time", "kept", "weights", "send"};
    pen.x += columns.lanes + 2;
    Pen name = pen_field(&pen, columns.name);
    pen_text(&name, STYLE_DIM, "layer");
    for (Heat heat = 0; heat < HEAT_COUNT; heat++) {
        const char *unit = heat == HEAT_TIME || heat == HEAT_SEND ? "ms"
                           : in_gigabytes(app, heat)              ? "GB"
                                                                  : "MB";
        Pen field = pen_field(&pen, 1 + columns.bars[heat] + FIGURE_WIDTH);
        field.x += heat == HEAT_WEIGHTS || !columns.bars[heat] ? 1 : 3;
        pen_printf(&field, heat == sorted_by ? STYLE_CURSOR : STYLE_DIM, "%s %s", names[heat],
                   unit);
    }
}

/* Over the link at the end of this stage or, for the last, at its start. */
static double send_ms(const Session *session, int stage, double bytes)
{
    const Setup *setup = session->setup;
    const Prediction *prediction = &session->prediction;
    int gpus = (int)mesh_gpus(setup->mesh, 1), cut = MIN(stage + 1, prediction->stage_count - 1);
    RankGpus from = {0, {0, gpus}}, to = {0, {gpus, gpus}};
    if (prediction->rank_count > 1) {
        int rank = MIN(prediction->stages[stage].rank, prediction->rank_count - 2);
        from = placement_gpus(&prediction->ranks[rank].placement);
        to = placement_gpus(&prediction->ranks[rank + 1].placement);
    }
    Link link = hardware_cut_link(&setup->hardware, cut, from, to);
    return isnan(bytes) ? NAN : stage_transfer(setup, link, (Traffic){.bytes = bytes}).send_ms;
}

/* What stands in the send column of a place where the optimizer has no choice. */
static const char *cut_mark(const Session *session, int position)
{
    const Plan *plan = &session->now.plan;
    if (position == plan->layer_count)
        return "";
    if (plan->pinned[position])
        return "pin";
    bool allowed =
        target_allows_cut(session->now.settings.target, session->now.model, plan->order[position]);
    return plan->forbidden[plan->order[position - 1]] || !allowed ? "no cut" : NULL;
}

static Label figure_label(double value)
{
    if (value > 0 && value < 0.0005)
        return label_of("<.001");
    return value >= 99999.5 ? label_of("%.0e", value) : format_figure(value);
}

void draw_heat_row(const App *app, ListColumns columns, ListRow row, const char *name,
                   bool at_cursor, Pen pen)
{
    const Session *session = &app->shell->session;
    Pen label = pen_field(&pen, columns.name);
    pen_clipped(&label, at_cursor ? STYLE_CURSOR : STYLE_PLAIN, name);
    pen_fill(&label, at_cursor ? STYLE_CURSOR : STYLE_PLAIN, " ");
    double values[HEAT_COUNT];
    listing_measure(session, row.first, row.end, values);
    for (Heat heat = 0; heat < HEAT_COUNT; heat++) {
        double share = values[heat] / app->listing.most[heat], value = values[heat];
        Style colour = heat_style(share);
        if (heat == HEAT_SEND) { /* even the dearest cut is cool if it is cheap beside a layer */
            value = send_ms(session, row.stage, value);
            colour = heat_style(fmin(share, value / app->listing.most[HEAT_TIME]));
        } else if (heat != HEAT_TIME) {
            value /= in_gigabytes(app, heat) ? 1e9 : 1e6;
        }
        Pen bar = pen_field(&pen, 1 + FIGURE_WIDTH + columns.bars[heat]);
        Pen figure = pen_field(&bar, 1 + FIGURE_WIDTH);
        bar.x++;
        const char *mark = heat == HEAT_SEND ? cut_mark(session, row.end) : NULL;
        if (mark) {
            pen_right(&figure, STYLE_ACCENT, mark);
            continue;
        }
        pen_bar(&bar, &(Segment){share, colour, "█"}, 1);
        Style style = !(value > 0) ? STYLE_DIM : columns.bars[heat] ? STYLE_PLAIN : colour;
        pen_right(&figure, at_cursor ? STYLE_BOLD : style, figure_label(value).text);
    }
}

bool layer_matches(const App *app, int position, const char *pattern)
{
    const State *now = &app->shell->session.now;
    const Layer *layer = &now->model->layers[now->plan.order[position]];
    return strcasestr(layer->name, pattern) || strcasestr(layer->id, pattern) ||
           (layer->path && strcasestr(layer->path, pattern));
}
