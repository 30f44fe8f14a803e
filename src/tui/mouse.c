#include "tui/mouse.h"

#include "base/alloc.h"
#include "base/text.h"
#include "tui/map_view.h"
#include "tui/panels.h"

enum { WHEEL_ROWS = 3, TICK_MS = 70 };

bool mouse_holds_any(const App *app)
{
    return app->drag.cut || app->drag.end;
}

/* Rows that a drag which rests here moves at each tick. */
static int edge_rows(const App *app)
{
    const Scroll *scroll = &app->scrolls[app->view];
    Rect list = app_list_area(app);
    int above = list.y - app->drag.y, below = app->drag.y - (list.y + scroll->height - 1);
    if (app->drag.in_strip || !app->drag.moved || (app->drag.cut && app->view == VIEW_MAP))
        return 0;
    if (above >= 0 && scroll->top > 0)
        return -1 - above;
    return below >= 0 && scroll->top + scroll->height < scroll->count ? 1 + below : 0;
}

/* The position for the held cut whose row would be this one, as far as its neighbours allow. */
static int position_for_row(const App *app, int index)
{
    const Plan *plan = &app->shell->session.now.plan;
    int cut = app->drag.cut, own = listing_find(&app->listing, plan->first[cut], true);
    int highest = listing_find(&app->listing, plan->first[cut - 1], false) + 1;
    int lowest = listing_find(&app->listing, plan->first[cut + 1] - 1, false) - 1;
    index = CLAMP(index, highest, lowest);
    ListRow row = app->listing.items[index];
    /* It passes a layer only once the pointer has passed all the rows of its parts. */
    if (index > own)
        return app->listing.items[index + 1].part ? row.first : row.end;
    return row.part ? row.end : row.first;
}

int mouse_tick_ms(const App *app)
{
    return edge_rows(app) && !app->drag.stuck ? TICK_MS : -1;
}

static void drag_to(App *app, int position)
{
    Shell *shell = app->shell;
    const Plan *plan = &shell->session.now.plan;
    int cut = app->drag.cut, from = plan->first[cut];
    position = CLAMP(position, plan->first[cut - 1] + 1, plan->first[cut + 1] - 1);
    shell->amend = app->drag.moved; /* the whole drag is one step of undo */
    if (position != from)
        app_run(app, label_of("move %d %+d", cut, position - from).text);
    shell->amend = false;
    app->drag.stuck = plan->first[cut] == from;
    app->drag.moved |= !app->drag.stuck;
}

static void go_to(App *app, int position, bool on_cut)
{
    app->shell->cursor = position;
    app->shell->on_cut = on_cut;
    app->part.index = 0;
}

/* The row under the pointer or, at a tick, the one that scrolling brings there. */
static int held_row(const App *app, bool tick)
{
    const Scroll *scroll = &app->scrolls[app->view];
    int row = scroll->top + CLAMP(app->drag.y - app_list_area(app).y, 0, scroll->height - 1);
    return CLAMP(row + (tick ? edge_rows(app) : 0), 0, scroll->count - 1);
}

static void drag_cut(App *app, bool tick)
{
    if (app->drag.in_strip)
        drag_to(app, strip_position_at(app, app->drag.x));
    else if (app->view == VIEW_MAP)
        drag_to(app, map_position_at(app, app->drag.cut - 1, app->drag.x));
    else
        drag_to(app, position_for_row(app, held_row(app, tick)));
    app->drag.stuck &= tick;
}

static int stage_of(const App *app, int position)
{
    return plan_stage_at(&app->shell->session.now.plan, position);
}

/* The cursor shows where they would go. Nothing moves until they are let go, or the rows would
 * shift under the pointer. */
static void drag_layers(App *app, bool tick)
{
    const State *now = &app->shell->session.now;
    app->drag.moved = true;
    app_move_to(app, held_row(app, tick));
    int stage = stage_of(app, app->shell->cursor), count = app->drag.end - app->drag.first;
    const Layer *first = &now->model->layers[now->plan.order[app->drag.first]];
    text_replace(&app->message, NULL);
    if (stage != stage_of(app, app->drag.first))
        app_message(app, STYLE_ACCENT, "let go to move %.40s%s to stage %d", listing_name(first),
                    count > 1 ? label_of(" and %d more", count - 1).text : "", stage);
}

static void drop_layers(App *app)
{
    int stage = stage_of(app, app->shell->cursor);
    if (!app->drag.moved || stage == stage_of(app, app->drag.first))
        return;
    go_to(app, app->drag.first, false);
    app_run(app, label_of("assign %d", stage).text);
}

static void drag(App *app, bool tick)
{
    if (app->drag.cut)
        drag_cut(app, tick);
    else
        drag_layers(app, tick);
}

static void press_map(App *app, int stage, int x)
{
    const Plan *plan = &app->shell->session.now.plan;
    int end = plan->first[stage + 1];
    if (end < plan->layer_count && map_is_row_end(app, stage, x)) {
        go_to(app, end, true);
        app->drag.cut = stage + 1;
        return;
    }
    go_to(app, MIN(map_position_at(app, stage, x), end - 1), false);
    app->drag.first = app->shell->cursor;
    app->drag.end = app->shell->cursor + 1;
}

static void press_layers(App *app, ListRow row)
{
    app->drag.cut = app->shell->on_cut ? shell_active_cut(app->shell) : 0;
    app->drag.first = row.first;
    app->drag.end = row.end > row.first ? row.end : 0;
}

static void press_list(App *app, Event event)
{
    const Scroll *scroll = &app->scrolls[app->view];
    int row = scroll->top + event.y - app_list_area(app).y;
    if (row >= MIN(scroll->count, scroll->top + scroll->height) || !views[app->view]->has_cursor)
        return;
    app_move_to(app, row);
    app->margin = 0; /* the list must not shift under the pointer */
    app->drag = (Drag){.x = event.x, .y = event.y};
    if (app->view == VIEW_LAYERS)
        press_layers(app, app->listing.items[row]);
    else if (app->view == VIEW_MAP)
        press_map(app, row, event.x);
}

static void press(App *app, Event event)
{
    const Layout *layout = &app->layout;
    const Plan *plan = &app->shell->session.now.plan;
    app->drag = (Drag){0};
    if (rect_holds(app_list_area(app), event.x, event.y)) {
        press_list(app, event);
    } else if (rect_holds(layout->tabs, event.x, event.y) && tab_at(event.x) < VIEW_TABS) {
        app_show(app, tab_at(event.x));
    } else if (rect_holds(layout->strip, event.x, event.y)) {
        int cut = strip_cut_at(app, event.x);
        go_to(app, cut ? plan->first[cut] : strip_position_at(app, event.x), cut);
        app->drag = (Drag){.cut = cut, .in_strip = true};
    } else if (rect_holds(layout->stages, event.x, event.y) && stages_rank_at(app, event.y) >= 0) {
        go_to(app, plan->first[stages_rank_at(app, event.y)], false);
    }
}

void mouse_handle(App *app, Event event)
{
    Scroll *scroll = &app->scrolls[app->view];
    app_update(app);
    if (event.type == EVENT_PRESS) {
        press(app, event);
    } else if (event.type == EVENT_WHEEL) {
        scroll_window(scroll, WHEEL_ROWS * event.key, app->margin);
        if (views[app->view]->has_cursor && !app->drag.cut)
            app_move_to(app, scroll->cursor);
    } else if (mouse_holds_any(app) && event.type == EVENT_NONE) {
        drag(app, true);
    } else if (mouse_holds_any(app)) {
        bool shifted = event.x != app->drag.x || event.y != app->drag.y;
        app->drag.x = event.x;
        app->drag.y = event.y;
        if (event.type == EVENT_DRAG || (shifted && (!app->drag.in_strip || app->drag.moved)))
            drag(app, false);
        if (event.type == EVENT_RELEASE && app->drag.end)
            drop_layers(app);
        if (event.type == EVENT_RELEASE)
            app->drag = (Drag){0};
    }
}
