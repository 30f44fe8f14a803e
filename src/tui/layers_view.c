/* The layers in listed order, between the cuts. */
#include "base/alloc.h"
#include "base/text.h"
#include "export/summary.h"
#include "tui/heat_row.h"

#include <math.h>
#include <string.h>

static void update(App *app, Scroll *scroll)
{
    const Listing *listing = &app->listing;
    int row = listing_find(listing, app->shell->cursor, app->shell->on_cut);
    int part_row = row + app->part.index;
    bool on_part = app->part.position == app->shell->cursor && !app->shell->on_cut &&
                   part_row < listing->count && listing->items[part_row].part == app->part.index;
    app->part.index *= on_part;
    scroll->count = listing->count;
    scroll->cursor = on_part ? part_row : row;
}

static void moved(App *app, int index)
{
    ListRow row = app->listing.items[index];
    app->shell->on_cut = row.first == row.end && row.stage > 0;
    app->shell->cursor = MAX(row.first, row.end - 1); /* so that a split comes after a whole fold */
    app->part.position = row.first;
    app->part.index = row.part;
}

static void draw_heading(const App *app, int s, bool at_cursor, Pen pen)
{
    Study study = session_study(&app->shell->session);
    const Prediction *prediction = study.prediction;
    const StagePrediction *stage = &prediction->stages[s];
    const RankPrediction *rank = &prediction->ranks[stage->rank];
    bool active = s && s == shell_active_cut(app->shell);
    Style line = at_cursor ? STYLE_CURSOR : active ? STYLE_ACCENT : STYLE_CUT;
    Style words = at_cursor ? STYLE_CURSOR : STYLE_BOLD;
    Style figures = at_cursor ? STYLE_CURSOR : STYLE_PLAIN;
    double over_bytes = memory_excess_bytes(&rank->memory);
    if (over_bytes > 0)
        pen_right(&pen, STYLE_ALARM, label_of(" %s OVER ", format_size(over_bytes).text).text);
    pen_text(&pen, line, "━━");
    if (s) {
        bool limits = prediction->limit == LIMIT_LINK && prediction->limit_at == s - 1;
        pen_printf(&pen, active ? line : words, " cut %d ⇕", s);
        pen_printf(&pen, limits ? STYLE_BAD : figures, " %s ", summary_cut(&study, s).text);
        pen_text(&pen, line, "━━");
    }
    pen_printf(&pen, words, " stage %d", s);
    if (rank->placement.replicas > 1)
        pen_printf(&pen, words, " x%d", rank->placement.replicas);
    pen_printf(&pen, figures, "  %s ", summary_rank_gpus(study.setup, &rank->placement).text);
    Label time = format_duration(study_shown_ms(&study, s));
    Label recomputation = summary_recomputation(&study, s);
    /* The stage panel has the time too. */
    if (draw_width(time.text) + draw_width(recomputation.text) + 3 <= pen.end - pen.x)
        pen_printf(&pen, figures, " %s ", time.text);
    if (*recomputation.text)
        pen_printf(&pen, at_cursor ? words : STYLE_ACCENT, " %s ", recomputation.text);
    pen_fill(&pen, line, "━");
}

static void draw_layers(const App *app, ListColumns columns, ListRow row, bool at_cursor, Pen pen)
{
    GutterRow gutter = app->listing.gutter[row.first];
    bool folded = row.end - row.first > 1;
    if (folded) {
        gutter.below = app->listing.gutter[row.end - 1].below;
        gutter.touched = gutter.above ^ gutter.below;
    } else if (row.part) {
        gutter = (GutterRow){.above = gutter.below, .below = gutter.below};
    }
    Buffer text = {0};
    gutter_text(gutter,
                row.part         ? " "
                : folded         ? "▸"
                : gutter.follows ? "●"
                                 : "○",
                columns.lanes, &text);
    Pen lanes = pen_field(&pen, columns.lanes + 2);
    pen_text(&lanes, at_cursor ? STYLE_ACCENT : STYLE_CUT, text.data);
    draw_heat_row(app, columns, row, at_cursor, pen);
    buffer_free(&text);
}

static void draw(App *app, const Scroll *scroll, Rect area)
{
    ListColumns columns = heat_columns(app, area.width, app->listing.lanes);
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
    return row_matches(app, app->listing.items[index], pattern);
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
    .hints = "? help, o optimize, B balance, J/K move cut, s split, u undo, Tab view, q quit, "
             "m merge, i parts, r recompute, M map, +/- replicas, Enter inspect, d GPU, f freeze, "
             "/ find, z fold, b bottleneck, w write, e export, : command",
    .shows_stages = true,
    .has_cursor = true,
    .heading_rows = 1,
    .update = update,
    .draw = draw,
    .moved = moved,
    .matches = matches,
    .select = open_or_inspect,
    .sideways = move_cut,
    .sideways_edits = true};
