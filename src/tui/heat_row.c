#include "tui/heat_row.h"

#include "base/alloc.h"
#include "base/text.h"
#include "framework/target.h"

#include <math.h>
#include <string.h>

static const struct {
    Look look;
    const char *short_name;
} categories[CATEGORY_COUNT] = {
    [CATEGORY_ATTENTION] = {{"attention", "█", STYLE_ATTENTION}, "attn"},
    [CATEGORY_MLP] = {{"mlp", "▓", STYLE_MLP}, "mlp"},
    [CATEGORY_EXPERTS] = {{"experts", "▞", STYLE_EXPERTS}, "exp"},
    [CATEGORY_OTHER] = {{"other", "░", STYLE_DIM}, "other"},
    [CATEGORY_COMMUNICATION] = {{"comm", "▒", STYLE_COMMUNICATION}, "comm"}};

/* The less room, the shorter the names; at last it leaves out "other", which explains itself. */
static void draw_legend(unsigned present, Pen pen)
{
    int widths[2] = {-1, -1}, room = pen.end - pen.x;
    for (Category c = 0; c < CATEGORY_COUNT; c++)
        if (present & 1u << c) {
            widths[0] += 2 + draw_width(categories[c].look.name);
            widths[1] += 2 + draw_width(categories[c].short_name);
        }
    if (widths[1] > room)
        present &= ~(1u << CATEGORY_OTHER);
    for (Category c = 0; c < CATEGORY_COUNT; c++) {
        Look look = categories[c].look;
        look.name = widths[0] > room ? categories[c].short_name : look.name;
        if (present & 1u << c && draw_width(look.name) < pen.end - pen.x)
            pen_legend(&pen, &look);
    }
}

static bool in_gigabytes(const App *app, Heat heat)
{
    return app->listing.most[heat] >= 1e10;
}

static Label heading_of(const App *app, Heat heat)
{
    const char *unit = heat == HEAT_TIME || heat == HEAT_SEND ? "ms"
                       : in_gigabytes(app, heat)              ? "GB"
                                                              : "MB";
    return label_of("%s %s", listing_heat_name(&app->shell->session, heat), unit);
}

/* Over its figures, unless it would then be cut short. */
static int heading_indent(const App *app, ListColumns columns, Heat heat)
{
    int spare = 1 + columns.bars[heat] + FIGURE_WIDTH - draw_width(heading_of(app, heat).text);
    int usual = heat == HEAT_WEIGHTS || columns.bars[heat] < 3 ? 1 : 3;
    return spare < 0 ? usual : MIN(usual, spare);
}

void draw_heat_heading(const App *app, ListColumns columns, Heat sorted_by, Pen pen)
{
    pen.x += columns.lanes + 2;
    Pen name = pen_field(&pen, columns.name);
    pen_text(&name, STYLE_DIM, "layer");
    for (Heat heat = 0; heat < HEAT_COUNT; heat++) {
        Pen field = pen_field(&pen, 1 + columns.bars[heat] + FIGURE_WIDTH);
        bool legend = heat == HEAT_TIME && app->listing.categories && columns.bars[heat];
        field.x += legend ? 0 : heading_indent(app, columns, heat);
        pen_text(&field, heat == sorted_by ? STYLE_CURSOR : STYLE_DIM, heading_of(app, heat).text);
        if (legend)
            draw_legend(app->listing.categories,
                        (Pen){field.y, field.x + 1,
                              field.end + heading_indent(app, columns, heat + 1) - 1});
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

/* `ms` is by category. */
static void draw_divided_bar(const App *app, const double *ms, Pen pen)
{
    Segment segments[CATEGORY_COUNT];
    for (Category c = 0; c < CATEGORY_COUNT; c++)
        segments[c] = look_segment(&categories[c].look, ms[c] / app->listing.most[HEAT_TIME]);
    pen_bar(&pen, segments, CATEGORY_COUNT);
}

/* What a row shows. */
typedef struct {
    double values[HEAT_COUNT], category_ms[CATEGORY_COUNT];
    bool divided;
} Figures;

static Figures figures_of(const Session *session, ListRow row)
{
    Figures figures = {.divided = true};
    if (!row.part) {
        listing_measure(session, row.first, row.end, figures.values);
        figures.divided = listing_categories(session, row.first, row.end, figures.category_ms);
        return figures;
    }
    PartCost part = listing_part(session, row);
    figures.values[HEAT_TIME] = part.forward_ms + part.backward_ms;
    figures.values[HEAT_KEPT] = part.saved_bytes;
    figures.values[HEAT_WEIGHTS] = part.gpu_parameter_bytes;
    figures.category_ms[part.category] = figures.values[HEAT_TIME];
    return figures;
}

/* "frozen", "x0.5", "cpu" or "", by its first layer. */
static Label what_if_mark(const Session *session, ListRow row)
{
    int layer = session->now.plan.order[row.first];
    const Rewrite *rewrite = rewrites_of(&session->setup->job.rewrites, layer);
    const PartList *parts = parts_of_layer(session->now.model, layer);
    int slot = row.part ? listing_part(session, row).slot : WHOLE_LAYER;
    const Storage *storage = session->setup->job.storage;
    if (storage && storage[layer].on_host)
        return label_of(" cpu");
    if (storage && storage[layer].uses[USE_EXPERTS].on_host && parts_dimension(parts, "experts"))
        return row.part && listing_part(session, row).category != CATEGORY_EXPERTS
                   ? NO_LABEL
                   : label_of(" +cpu");
    double scale = rewrite_scale(rewrite, slot);
    bool partly = false;
    for (int s = 0; !row.part && s < SLOT_COUNT; s++)
        partly |= rewrite->frozen[s] || rewrite_scale(rewrite, s) != scale;
    if (scale != 1)
        return label_of(" ×%.3g", scale);
    if (row.part ? slot < parts->count && rewrite->frozen[slot]
                 : rewrite_freezes_all(rewrite, parts))
        return label_of(" frozen");
    return partly ? label_of(" •") : NO_LABEL;
}

/* A module's path keeps its end, which tells it from its neighbours. Its description follows. */
static void draw_layer_name(const Layer *layer, Style style, Pen *pen)
{
    if (listing_name(layer) == layer->name || text_equal(layer->path, layer->name)) {
        pen_clipped(pen, style, layer->name);
        return;
    }
    pen_tail(pen, style, layer->path);
    if (pen->end - pen->x > 4) {
        pen_text(pen, style, " ");
        pen_clipped(pen, style == STYLE_PLAIN ? STYLE_DIM : style, layer->name);
    }
}

static void draw_fold_name(const App *app, ListRow row, Style style, Pen *pen)
{
    const State *now = &app->shell->session.now;
    const Fold *fold = &app->listing.groups.items[row.group];
    int shown = row.end - row.first, all = fold->end - fold->first;
    char *name = fold_name(now->model, &now->plan, fold);
    char *text = shown < all ? text_format("[%d of %d] %s", shown, all, name)
                             : text_format("[%d] %s", shown, name);
    pen_clipped(pen, style, text);
    free(name);
    free(text);
}

static void draw_name(const App *app, ListRow row, bool at_cursor, Pen pen)
{
    const Session *session = &app->shell->session;
    Style style = at_cursor ? STYLE_CURSOR : STYLE_PLAIN;
    pen_right(&pen, at_cursor ? style : STYLE_ACCENT, what_if_mark(session, row).text);
    if (row.end - row.first > 1)
        draw_fold_name(app, row, style, &pen);
    else if (row.part)
        pen_printf(&pen, style, "  %s", listing_part(session, row).name);
    else
        draw_layer_name(&session->now.model->layers[session->now.plan.order[row.first]], style,
                        &pen);
    pen_fill(&pen, style, " ");
}

void draw_heat_row(const App *app, ListColumns columns, ListRow row, bool at_cursor, Pen pen)
{
    const Session *session = &app->shell->session;
    draw_name(app, row, at_cursor, pen_field(&pen, columns.name));
    Figures figures = figures_of(session, row);
    for (Heat heat = 0; heat < (row.part ? HEAT_SEND : HEAT_COUNT); heat++) {
        double value = figures.values[heat], share = value / app->listing.most[heat];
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
        if (heat == HEAT_TIME && figures.divided)
            draw_divided_bar(app, figures.category_ms, bar);
        else
            pen_bar(&bar, &(Segment){share, colour, "█"}, 1);
        Style style = !(value > 0) ? STYLE_DIM : columns.bars[heat] ? STYLE_PLAIN : colour;
        pen_right(&figure, at_cursor ? STYLE_BOLD : style, figure_label(value).text);
    }
}

ListColumns heat_columns(const App *app, int width, int lanes)
{
    return layout_columns(width, lanes, app->listing.longest_name, app->listing.categories);
}

bool layer_matches(const App *app, int position, const char *pattern)
{
    const State *now = &app->shell->session.now;
    const Layer *layer = &now->model->layers[now->plan.order[position]];
    return strcasestr(layer->name, pattern) || strcasestr(layer->id, pattern) ||
           (layer->path && strcasestr(layer->path, pattern));
}

bool row_matches(const App *app, ListRow row, const char *pattern)
{
    if (row.part)
        return strcasestr(listing_part(&app->shell->session, row).name, pattern);
    for (int i = row.first; i < row.end; i++)
        if (layer_matches(app, i, pattern))
            return true;
    return false;
}
