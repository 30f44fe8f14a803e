/* The layers in listed order, between the cuts. */
#include "base/alloc.h"
#include "base/text.h"
#include "export/summary.h"
#include "tui/heat_row.h"

#include <math.h>

static void update(App *app, Scroll *scroll)
{
    scroll->count = app->listing.count;
    scroll->cursor = listing_find(&app->listing, app->shell->cursor, app->shell->on_cut);
}

static void moved(App *app, int index)
{
    ListRow row = app->listing.items[index];
    app->shell->on_cut = row.first == row.end && row.stage > 0;
    app->shell->cursor = MAX(row.first, row.end - 1); /* so that a split comes after a whole fold */
}

static void draw_heading(const App *app, int s, bool at_cursor, Pen pen)
{
    const Session *session = &app->shell->session;
    const Prediction *prediction = &session->prediction;
    const StagePrediction *stage = &prediction->stages[s];
    const RankPrediction *rank = &prediction->ranks[stage->rank];
    bool active = s && s == shell_active_cut(app->shell);
    Style line = at_cursor ? STYLE_CURSOR : active ? STYLE_ACCENT : STYLE_CUT;
    Style words = at_cursor ? STYLE_CURSOR : STYLE_BOLD;
    if (rank->memory.total > rank->memory.capacity)
        pen_right(
            &pen, STYLE_ALARM,
            label_of(" %s OVER ", format_size(rank->memory.total - rank->memory.capacity).text)
                .text);
    pen_text(&pen, line, "━━");
    if (s) {
        double known = session->setup->outputs_known ? 1 : NAN;
        bool limits = prediction->limit == LIMIT_LINK && prediction->limit_at == s - 1;
        pen_printf(&pen, active ? line : words, " cut %d ⇕", s);
        pen_printf(&pen,
                   limits      ? STYLE_BAD
                   : at_cursor ? words
                               : STYLE_PLAIN,
                   " %s, %s ", format_size(known * stage[-1].traffic.bytes).text,
                   format_duration(known * stage[-1].transfer.send_ms).text);
        pen_text(&pen, line, "━━");
    }
    pen_printf(&pen, words, " stage %d", s);
    if (rank->placement.replicas > 1)
        pen_printf(&pen, words, " x%d", rank->placement.replicas);
    pen_printf(&pen, at_cursor ? words : STYLE_PLAIN, "  %s  %s ",
               summary_gpus(rank->placement.gpus).text, format_duration(stage->compute_ms).text);
    pen_fill(&pen, line, "━");
}

static void draw_layers(const App *app, ListColumns columns, ListRow row, bool at_cursor, Pen pen)
{
    const State *now = &app->shell->session.now;
    GutterRow gutter = app->listing.gutter[row.first];
    bool folded = row.end - row.first > 1;
    Buffer text = {0};
    if (folded) {
        gutter.below = app->listing.gutter[row.end - 1].below;
        gutter.touched = gutter.above ^ gutter.below;
    }
    gutter_text(gutter, folded ? "▸" : gutter.follows ? "●" : "○", columns.lanes, &text);
    Pen lanes = pen_field(&pen, columns.lanes + 2);
    pen_text(&lanes, at_cursor ? STYLE_ACCENT : STYLE_CUT, text.data);
    buffer_clear(&text);
    if (folded) {
        const Fold *group = &app->listing.groups.items[row.group];
        char *name = fold_name(now->model, &now->plan, group);
        if (row.end - row.first < group->end - group->first)
            buffer_printf(&text, "[%d of %d] %s", row.end - row.first, group->end - group->first,
                          name);
        else
            buffer_printf(&text, "[%d] %s", row.end - row.first, name);
        free(name);
    } else {
        buffer_puts(&text, now->model->layers[now->plan.order[row.first]].name);
    }
    draw_heat_row(app, columns, row, text.data, at_cursor, pen);
    buffer_free(&text);
}

static void draw(App *app, const Scroll *scroll, Rect area)
{
    ListColumns columns = layout_columns(area.width, app->listing.lanes, app->listing.longest_name);
    draw_heat_heading(app, columns, HEAT_COUNT, pen_at(area, 0));
    for (int i = scroll->top; i < MIN(scroll->count, scroll->top + scroll->height); i++) {
        ListRow row = app->listing.items[i];
        Pen pen = pen_at(area, 1 + i - scroll->top);
        if (row.first == row.end)
            draw_heading(app, row.stage, i == scroll->cursor, pen);
        else
            draw_layers(app, columns, row, i == scroll->cursor, pen);
    }
}

static bool matches(App *app, int index, const char *pattern)
{
    for (int i = app->listing.items[index].first; i < app->listing.items[index].end; i++)
        if (layer_matches(app, i, pattern))
            return true;
    return false;
}

static bool open_or_inspect(App *app, int index, Error *error)
{
    ListRow row = app->listing.items[index];
    if (row.end - row.first < 2)
        return shell_run(app->shell, "inspect", error);
    listing_open_group(&app->listing, row.group);
    app->shell->cursor = row.first;
    return true;
}

static bool move_cut(App *app, int index, int direction, Error *error)
{
    return shell_run(app->shell, direction < 0 ? "nudge up" : "nudge down", error);
}

const View layers_view = {
    .name = "layers",
    .hints =
        "? help, o optimize, J/K move cut, s split, m merge, u undo, Tab view, q quit, "
        "+/- replicas, Enter inspect, / find, z fold, b bottleneck, w write, e export, : command",
    .shows_stages = true,
    .has_cursor = true,
    .heading_rows = 1,
    .update = update,
    .draw = draw,
    .moved = moved,
    .matches = matches,
    .select = open_or_inspect,
    .sideways = move_cut};
