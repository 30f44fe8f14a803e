#include "tui/work.h"

#include "base/alloc.h"
#include "base/text.h"
#include "tui/count.h"
#include "tui/events.h"
#include "tui/frame.h"
#include "tui/mouse.h"
#include "tui/prompt.h"

#include <math.h>
#include <string.h>

/* How often the keyboard is read; and how long an optimization after a change of setting may keep
 * the next change waiting. */
static const double LISTEN_S = 0.002, GRACE_S = 0.025;

Event work_next_event(App *app, int timeout_ms)
{
    Work *work = &app->work;
    if (!work->waiting_count)
        return terminal_wait(timeout_ms);
    Event event = work->waiting[0];
    memmove(work->waiting, work->waiting + 1, --work->waiting_count * sizeof event);
    return event;
}

/* The command under way keeps its own part of the shell. */
static void handle_aside(App *app, Event event)
{
    Shell *shell = app->shell, outer = *shell;
    shell->message = shell->page = (Buffer){0};
    events_handle(app, event);
    buffer_free(&shell->message);
    buffer_free(&shell->page);
    shell->message = outer.message;
    shell->page = outer.page;
    shell->page_title = outer.page_title;
    shell->row = outer.row;
    shell->amend = outer.amend;
}

static bool is_stop_key(Event event)
{
    return event.type == EVENT_KEY && !prompt_is_open() &&
           (event.key == KEY_ESCAPE || event.key == CONTROL('C'));
}

/* A press acts as a click, and takes hold of something only if the mouse then moves. */
static void take_mouse(App *app, Event event)
{
    Work *work = &app->work;
    if (event.type == EVENT_DRAG && work->press.type == EVENT_PRESS) {
        APPEND(work->waiting, work->waiting_count, work->press);
        APPEND(work->waiting, work->waiting_count, event);
        work->stopped = true;
        return;
    }
    work->press = (Event){EVENT_NONE};
    if (event.type != EVENT_PRESS)
        return;
    handle_aside(app, event);
    if (mouse_holds_any(app))
        work->press = event;
    app->drag = (Drag){0};
}

/* What is typed before the work is shown is meant for its result, and waits for that. */
static void take_event(App *app, Event event, bool is_ahead)
{
    Work *work = &app->work;
    bool is_button =
        event.type == EVENT_PRESS || event.type == EVENT_DRAG || event.type == EVENT_RELEASE;
    if (event.type == EVENT_RESIZE)
        return;
    if (event.type == EVENT_HANGUP || (is_stop_key(event) && !work->repeats_itself)) {
        work->stopped = true;
    } else if (is_ahead || work->waiting_count || is_stop_key(event) ||
               (is_button && mouse_holds_any(app))) {
        APPEND(work->waiting, work->waiting_count, event);
        work->stopped = !is_ahead && event.type != EVENT_RELEASE;
    } else if (is_button) {
        take_mouse(app, event);
    } else {
        handle_aside(app, event);
        work->stopped = work->next_line;
    }
}

/* Returns whether the screen may have changed. */
static bool listen(App *app, bool is_ahead)
{
    Work *work = &app->work;
    bool heard = false;
    /* What is still waiting from earlier work comes first. */
    work->stopped = work->waiting_count && app->shell->yields;
    for (Event event; !work->stopped && (event = terminal_wait(0)).type != EVENT_NONE; heard = true)
        take_event(app, event, is_ahead);
    ViewId view = app->view;
    count_settle(app, false);
    work->stopped |= work->view < VIEW_COUNT && app->view < VIEW_TABS && app->view != work->view;
    return heard || view != app->view;
}

static void show_status(App *app, const char *what, double done)
{
    enum { BAR_CELLS = 12 };
    Work *work = &app->work;
    Buffer text = {0};
    for (int i = 0; !isnan(done) && i < BAR_CELLS; i++)
        buffer_puts(&text, i < BAR_CELLS * done ? "█" : "░");
    buffer_printf(&text, " %s", what);
    if (work->waiting_count)
        buffer_puts(&text, "; keys are waiting");
    if (!work->repeats_itself)
        buffer_puts(&text, "  (Esc stops)");
    free(work->status);
    work->status = buffer_take(&text);
}

bool work_report(void *context, const char *what, double done)
{
    App *app = context;
    Work *work = &app->work;
    double now_s = clock_seconds();
    bool asked_for = !app->shell->yields && work->view == VIEW_COUNT;
    double deaf_s = asked_for ? FRAME_S : work->view == VIEW_COUNT ? GRACE_S : 0;
    if (work->stopped || now_s < work->began_s + deaf_s || now_s < work->heard_s + LISTEN_S)
        return !work->stopped;
    work->heard_s = now_s;
    bool heard = listen(app, asked_for && !work->status);
    bool due = now_s >= MAX(work->began_s, work->shown_s) + FRAME_S;
    if (due && !work->stopped) {
        work->shown_s = now_s;
        app_show_unfinished(app);
        show_status(app, what, done);
    }
    if ((heard || due) && !work->stopped)
        frame_draw(app);
    return !work->stopped;
}
