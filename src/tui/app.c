#include "tui/app.h"

#include "base/alloc.h"
#include "base/text.h"
#include "command/advice.h"
#include "export/explain.h"

#include <curses.h>
#include <string.h>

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
static ViewId view_of_page(const char *title)
{
    ViewId view = 0;
    while (view < VIEW_PAGE && !text_equal(views[view]->name, title))
        view++;
    return view;
}

static ViewId take_page(App *app, const char *title, const char *text)
{
    ViewId view = view_of_page(title);
    Page *page = view == VIEW_EXPLAIN ? &app->explanation : &app->page;
    if (view == VIEW_EXPLAIN || view == VIEW_PAGE) {
        page_set(page, title, text);
        page->verbatim = text_equal(title, "export");
        page->revision = app->shell->session.revision;
    }
    return view;
}

static void show_anew(App *app, ViewId view)
{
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

/* Whether a command leaves alone all that other work could be using. */
static bool only_looks(const App *app, const char *line)
{
    static const char *const looking[] = {"view",   "inspect", "warnings", "fold", "parts",
                                          "shade",  "phase",   "zoom",     "find", "find-back",
                                          "cursor", "cut",     "select",   "copy", "prompt",
                                          "help",   "redraw",  "suspend",  "goto"};
    const Command *command = shell_find(app->shell, line, NULL);
    const View *view = views[app->view];
    if (!command) /* it fails, or is blank */
        return true;
    if (text_equal(command->name, "select"))
        return !view->select_edits;
    if (text_equal(command->name, "cursor") && (strstr(line, "left") || strstr(line, "right")))
        return !view->sideways_edits;
    for (int i = 0; i < COUNT_OF(looking); i++)
        if (text_equal(command->name, looking[i]))
            return true;
    return false;
}

static bool run_line(App *app, const char *line, bool shows_page)
{
    Shell *shell = app->shell;
    Error error;
    app_update(app);
    name_row(app);
    shell->page_title = NULL;
    bool ok = shell_run(shell, line, &error);
    if (!ok)
        app_message(app, STYLE_BAD, "%s", error.message);
    else if (shell->message.length)
        app_message(app, STYLE_BOLD, "%s", shell->message.data);
    ViewId view =
        ok && shell->page.length ? take_page(app, shell->page_title, shell->page.data) : VIEW_COUNT;
    if (view < VIEW_COUNT && shows_page)
        show_anew(app, view);
    buffer_clear(&shell->message);
    buffer_clear(&shell->page);
    return ok;
}

static bool run_times(App *app, const char *line, int times)
{
    Shell *shell = app->shell;
    long revision = shell->session.revision;
    bool amend = shell->amend, ok = true;
    for (int i = 0; ok && i < times; i++) {
        ok = run_line(app, line, true);
        shell->amend = amend || shell->session.revision != revision;
    }
    shell->amend = amend;
    return ok;
}

void app_begin_work(App *app)
{
    Work *work = &app->work;
    *work = (Work){.running = true,
                   .view = VIEW_COUNT,
                   .began_s = clock_seconds(),
                   .waiting = work->waiting,
                   .waiting_count = work->waiting_count};
}

void app_end_work(App *app)
{
    Work *work = &app->work;
    char *line = work->next_line;
    work->running = false;
    work->next_line = NULL;
    text_replace(&work->status, NULL);
    if (work->stopped)
        shell_forget_advice(app->shell);
    if (line && !app->shell->quit)
        app_repeat(app, line, work->next_times);
    free(line);
}

bool app_repeat(App *app, const char *line, int times)
{
    Work *work = &app->work;
    if (!work->running) {
        app_begin_work(app);
        bool ok = run_times(app, line, times);
        app_end_work(app);
        return ok;
    }
    if (only_looks(app, line))
        return run_times(app, line, times);
    text_replace(&work->next_line, line);
    work->next_times = times;
    return true;
}

bool app_run(App *app, const char *line)
{
    return app_repeat(app, line, 1);
}

bool app_refresh(App *app)
{
    const View *view = views[app->view];
    const char *command = view->catch_up ? view->catch_up(app) : NULL;
    Work *work = &app->work;
    if (!command)
        return false;
    app_begin_work(app);
    work->view = app->view;
    work->repeats_itself = app->view == VIEW_EXPLAIN;
    run_line(app, command, false);
    if (work->stopped && (work->next_line || work->waiting_count || app->view != work->view))
        view->gave_way(app);
    app_end_work(app);
    return true;
}

void app_show_unfinished(App *app)
{
    Shell *shell = app->shell;
    Work *work = &app->work;
    ViewId view = view_of_page(shell->page_title);
    if (view == VIEW_PAGE)
        return;
    if (view == VIEW_EXPLAIN) {
        Study study = shell_study(shell);
        Buffer start = {0};
        explain_limit(&study, &start);
        page_set_start(&app->explanation, shell->page.length ? shell->page.data : start.data);
        buffer_free(&start);
    }
    if (work->view == VIEW_COUNT && !work->shows_view)
        show_anew(app, view);
    work->shows_view = true;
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
