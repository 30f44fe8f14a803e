#include "tui/mouse.h"

#include "base/alloc.h"
#include "tui/panels.h"

enum { WHEEL_ROWS = 3, TICK_MS = 70 };

/* Rows that a drag which rests here moves at each tick. */
static int edge_rows(const App *app)
{
    const Scroll *scroll = &app->scrolls[VIEW_LAYERS];
    Rect list = app_list_area(app);
    int above = list.y - app->drag.y, below = app->drag.y - (list.y + list.height - 1);
    if (!app->drag.cut || app->drag.in_strip || !app->drag.moved)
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
    return index > own ? app->listing.items[index].end : app->listing.items[index].first;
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

static void drag(App *app, bool tick)
{
    const Scroll *scroll = &app->scrolls[VIEW_LAYERS];
    Rect list = app_list_area(app);
    int row = scroll->top + CLAMP(app->drag.y - list.y, 0, list.height - 1);
    if (app->drag.in_strip)
        drag_to(app, strip_position_at(app, app->drag.x));
    else
        drag_to(app, position_for_row(app, row + (tick ? edge_rows(app) : 0)));
    app->drag.stuck &= tick;
}

static void go_to(App *app, int position, bool on_cut)
{
    app->shell->cursor = position;
    app->shell->on_cut = on_cut;
}

static void press_list(App *app, Event event)
{
    Scroll *scroll = &app->scrolls[app->view];
    int row = scroll->top + event.y - app_list_area(app).y;
    if (row >= scroll->count || !views[app->view]->has_cursor)
        return;
    app_move_to(app, row);
    app->margin = 0; /* the list must not shift under the pointer */
    if (app->view == VIEW_LAYERS && app->shell->on_cut)
        app->drag = (Drag){shell_active_cut(app->shell), .x = event.x, .y = event.y};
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
        app->drag = (Drag){cut, .in_strip = true};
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
    } else if (app->drag.cut && event.type == EVENT_NONE) {
        drag(app, true);
    } else if (app->drag.cut) {
        bool shifted = event.x != app->drag.x || event.y != app->drag.y;
        app->drag.x = event.x;
        app->drag.y = event.y;
        if (event.type == EVENT_DRAG || (shifted && (!app->drag.in_strip || app->drag.moved)))
            drag(app, false);
        if (event.type == EVENT_RELEASE)
            app->drag = (Drag){0};
    }
}
