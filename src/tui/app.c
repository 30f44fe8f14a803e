#include "tui/app.h"

#include "base/alloc.h"
#include "base/text.h"

#include <curses.h>

const View *const views[VIEW_COUNT] = {
    [VIEW_LAYERS] = &layers_view,     [VIEW_COSTS] = &costs_view,
    [VIEW_TIMELINE] = &timeline_view, [VIEW_EXPLAIN] = &explain_view,
    [VIEW_COMPARE] = &compare_view,   [VIEW_SWEEP] = &sweep_view,
    [VIEW_SETTINGS] = &settings_view, [VIEW_MAP] = &map_view,
    [VIEW_SEARCH] = &search_view,     [VIEW_FRONTIER] = &frontier_view,
    [VIEW_PAGE] = &page_view};

void app_message(App *app, Style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    free(app->message);
    app->message = text;
    app->message_style = style;
}

void app_show(App *app, ViewId view)
{
    if (app->view < VIEW_TABS && view != app->view)
        app->view_before = app->view;
    app->view = view;
}

/* A command's page goes to the view of the same name, if there is one. */
static void show_page(App *app, const char *title, const char *text)
{
    ViewId view = 0;
    while (view < VIEW_PAGE && !text_equal(views[view]->name, title))
        view++;
    Page *page = view == VIEW_EXPLAIN ? &app->explanation : &app->page;
    if (view == VIEW_EXPLAIN || view == VIEW_PAGE) {
        page_set(page, title, text);
        page->verbatim = text_equal(title, "export");
        page->revision = app->shell->session.revision;
    }
    if (view >= VIEW_TABS)
        app->scrolls[view] = (Scroll){0};
    app_show(app, view);
}

/* Tells the shell what a command without a layer is to act on. */
static void name_row(App *app)
{
    if (app->view != VIEW_LAYERS)
        return;
    Shell *shell = app->shell;
    ListRow row = app->listing.items[app->scrolls[VIEW_LAYERS].cursor];
    if (row.first == row.end)
        return;
    shell->row.first = row.first;
    shell->row.end = row.end;
    shell->row.part = row.part ? listing_part(&shell->session, row).name : NULL;
}

bool app_run(App *app, const char *line)
{
    Shell *shell = app->shell;
    Error error;
    app_update(app);
    name_row(app);
    app->work_began_s = clock_seconds();
    bool ok = shell_run(shell, line, &error);
    if (!ok)
        app_message(app, STYLE_BAD, "%s", error.message);
    else if (shell->message.length)
        app_message(app, STYLE_BOLD, "%s", shell->message.data);
    if (ok && shell->page.length)
        show_page(app, shell->page_title, shell->page.data);
    buffer_clear(&shell->message);
    buffer_clear(&shell->page);
    return ok;
}

bool app_refresh(App *app)
{
    const char *command = views[app->view]->catch_up ? views[app->view]->catch_up(app) : NULL;
    if (!command)
        return false;
    app->shell->yields = app->view == VIEW_EXPLAIN;
    app_run(app, command);
    if (app->shell->yields && app->typed_ahead_count) /* it gave way, and is not whole */
        app->explanation.revision = app->shell->session.revision - 1;
    app->shell->yields = false;
    return true;
}

Rect app_list_area(const App *app)
{
    Rect area = app->layout.body;
    area.y += views[app->view]->heading_rows;
    area.height -= views[app->view]->heading_rows;
    return area;
}

void app_update(App *app)
{
    const View *view = views[app->view];
    const Session *session = &app->shell->session;
    Scroll *scroll = &app->scrolls[app->view];
    app->layout = layout_screen(MAX(COLS, LEAST_COLUMNS), MAX(LINES, LEAST_ROWS),
                                view->shows_stages ? session->prediction.rank_count : 0);
    listing_update(&app->listing, session);
    scroll->height = app_list_area(app).height;
    if (view->update)
        view->update(app, scroll);
    if (view->has_cursor)
        scroll_follow(scroll, app->margin);
    else
        scroll_window(scroll, 0, 0);
}

void app_move_to(App *app, int row)
{
    const View *view = views[app->view];
    Scroll *scroll = &app->scrolls[app->view];
    scroll->cursor = CLAMP(row, 0, scroll->count - 1);
    if (!view->has_cursor)
        scroll->top = scroll->cursor;
    if (view->moved && scroll->count)
        view->moved(app, scroll->cursor);
}
