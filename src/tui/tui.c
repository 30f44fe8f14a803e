#include "tui/tui.h"

#include "base/text.h"
#include "tui/count.h"
#include "tui/events.h"
#include "tui/frame.h"
#include "tui/mouse.h"
#include "tui/prompt.h"
#include "tui/recovery.h"
#include "tui/work.h"

#include <locale.h>
#include <unistd.h>

/* All that has arrived is handled before the next frame, and of a run of motions only the last. */
static void run_loop(App *app)
{
    while (!app->shell->quit) {
        frame_draw(app);
        if (!app->work.waiting_count && app_refresh(app))
            continue;
        int count_ms = count_wait_ms(app);
        Event event = work_next_event(app, count_ms < 0 ? mouse_tick_ms(app) : count_ms);
        double began_s = clock_seconds();
        for (;;) {
            if (event.type == EVENT_HANGUP)
                return;
            Event next = event.type == EVENT_DRAG ? work_next_event(app, 0) : (Event){EVENT_NONE};
            if (next.type != EVENT_DRAG)
                events_handle(app, event);
            if (next.type == EVENT_NONE &&
                (app->shell->quit || clock_seconds() - began_s > FRAME_S))
                break;
            event = next.type == EVENT_NONE ? work_next_event(app, 0) : next;
            if (event.type == EVENT_NONE)
                break;
        }
    }
}

/* It gives defaults, so it leaves alone what the flags or a saved plan have set. */
static void run_startup(App *app, const char *path)
{
    Shell *shell = app->shell;
    Settings given = settings_copy(&shell->session.now.settings);
    Error error;
    app_update(app);
    app_begin_work(app);
    shell->fixed = &given;
    if (!shell_run_file(shell, path, &error))
        app_message(app, STYLE_BAD, "%s", error.message);
    shell->fixed = NULL;
    app_end_work(app);
    shell_mark_saved(shell);
    settings_free(&given);
}

static void greet(App *app)
{
    const Strings *warnings = &app->shell->session.warnings;
    if (!app->message && warnings->count)
        app_message(app, STYLE_WARNING, "%s%s", warnings->items[0],
                    warnings->count > 1 ? label_of("  (! shows %d more)", warnings->count - 1).text
                                        : "");
    recovery_offer(app);
}

static void release(App *app)
{
    for (int view = 0; view < VIEW_COUNT; view++)
        if (views[view]->release)
            views[view]->release(app);
    listing_free(&app->listing);
    free(app->question.text);
    free(app->message);
    free(app->pattern);
    free(app->work.waiting);
    free(app->work.next_line);
    free(app->recovered_path);
}

bool tui_run(Shell *shell, const char *startup, const Strings *commands, int *signal_number,
             Error *error)
{
    setlocale(LC_CTYPE, ""); /* but numbers keep their points */
    if (!terminal_open(recovery_after_crash, shell, error))
        return false;
    App app = {.shell = shell, .margin = USUAL_MARGIN};
    Progress progress = {work_report, &app};
    shell->more_commands = explorer_commands;
    shell->context = &app;
    shell->session.progress = &progress;
    draw_init();
    prompt_init(shell);
    if (startup)
        run_startup(&app, startup);
    for (int i = 0; i < commands->count && app_run(&app, commands->items[i]);)
        i++;
    greet(&app);
    run_loop(&app);
    /* First of all: once the terminal is gone, restoring it may block or fail. */
    bool ok = shell->quit || recovery_keep(shell, error);
    if (ok && app.recovered_path)
        unlink(app.recovered_path);
    *signal_number = terminal_close();
    prompt_finish();
    release(&app);
    shell->session.progress = NULL;
    return ok;
}
