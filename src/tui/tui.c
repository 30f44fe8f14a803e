#include "tui/tui.h"

#include "base/alloc.h"
#include "base/text.h"
#include "tui/count.h"
#include "tui/frame.h"
#include "tui/keys.h"
#include "tui/mouse.h"
#include "tui/prompt.h"
#include "tui/recovery.h"

#include <locale.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

static const double FRAME_S = 0.1;

/* A key that only looks at the plan works at once; unless others are waiting, or it came before
 * the work was shown, and so is meant for its result. */
static bool look(App *app, int key)
{
    static const char *const looking[] = {"cursor", "goto",     "shade",     "zoom",
                                          "phase",  "view map", "view next", "view previous"};
    const Binding *binding = keys_binding(views[app->view], key);
    bool waits = !binding || app->work_shown_s < app->work_began_s || app->typed_ahead_count ||
                 app->shell->yields || (key >= '0' && key <= '9');
    for (int i = 0; !waits && i < COUNT_OF(looking); i++) {
        if (strncmp(binding->command, looking[i], strlen(looking[i])) != 0)
            continue;
        bool amend = app->shell->amend;
        double began_s = app->work_began_s;
        app_run(app, binding->command);
        app->shell->amend = amend;
        app->work_began_s = began_s;
        return true;
    }
    return false;
}

/* During long work: shows how it goes, stops at Esc, and keeps other keys for afterwards. */
static bool show_progress(void *context, const char *what, double done)
{
    App *app = context;
    double now_s = clock_seconds();
    bool due = now_s - MAX(app->work_began_s, app->work_shown_s) >= FRAME_S;
    if (!due && (!app->shell->yields || now_s - app->work_began_s < FRAME_S / 4))
        return true;
    for (Event event; (event = terminal_wait(0)).type != EVENT_NONE;) {
        if (event.type == EVENT_HANGUP ||
            (event.type == EVENT_KEY && (event.key == KEY_ESCAPE || event.key == CONTROL('C'))))
            return false;
        if (event.type == EVENT_KEY && !look(app, event.key))
            APPEND(app->typed_ahead, app->typed_ahead_count, event);
    }
    bool goes_on = !(app->shell->yields && app->typed_ahead_count);
    if (!due || !goes_on)
        return goes_on;
    app->work_shown_s = now_s;
    Buffer bar = {0};
    for (int i = 0; !isnan(done) && i < 12; i++)
        buffer_puts(&bar, i < 12 * done ? "█" : "░");
    app_message(app, STYLE_ACCENT, "%s %s  (Esc stops)", buffer_text(&bar), what);
    frame_draw(app);
    text_replace(&app->message, NULL);
    buffer_free(&bar);
    return true;
}

/* False if the key is no answer, and is to do its usual work. */
static bool answer(App *app, int key)
{
    const char *choice = key > 0 && key < 128 ? strchr(app->question.keys, key) : NULL;
    const char *command = choice ? app->question.commands[choice - app->question.keys] : NULL;
    bool taken = command || key == 'n' || app->question.insists;
    text_replace(&app->question.text, NULL);
    if (command)
        app_run(app, command);
    return taken;
}

static void press_key(App *app, int key)
{
    app->margin = USUAL_MARGIN;
    app->drag = (Drag){0};
    if (prompt_is_open()) {
        char *line = prompt_feed(key);
        if (line)
            app_run(app, line);
        free(line);
    } else if (!app->question.text || !answer(app, key)) {
        count_press(app, key);
    }
}

static Event next_event(App *app, int timeout_ms)
{
    if (!app->typed_ahead_count)
        return terminal_wait(timeout_ms);
    Event event = app->typed_ahead[0];
    memmove(app->typed_ahead, app->typed_ahead + 1, --app->typed_ahead_count * sizeof event);
    return event;
}

static void handle(App *app, Event event)
{
    if (event.type == EVENT_KEY || event.type == EVENT_PRESS)
        text_replace(&app->message, NULL);
    if (event.type == EVENT_PRESS)
        text_replace(&app->question.text, NULL);
    if (event.type != EVENT_KEY)
        count_settle(app, event.type == EVENT_PRESS || event.type == EVENT_WHEEL);
    if (event.type == EVENT_KEY)
        press_key(app, event.key);
    else if (event.type != EVENT_RESIZE && !prompt_is_open())
        mouse_handle(app, event);
}

/* All that has arrived is handled before the next frame, and of a run of motions only the last. */
static void run_loop(App *app)
{
    while (!app->shell->quit) {
        frame_draw(app);
        if (app_refresh(app))
            frame_draw(app);
        int count_ms = count_wait_ms(app);
        Event event = next_event(app, count_ms < 0 ? mouse_tick_ms(app) : count_ms);
        double began_s = clock_seconds();
        for (;;) {
            if (event.type == EVENT_HANGUP)
                return;
            Event next = event.type == EVENT_DRAG ? next_event(app, 0) : (Event){EVENT_NONE};
            if (next.type != EVENT_DRAG)
                handle(app, event);
            if (next.type == EVENT_NONE &&
                (app->shell->quit || clock_seconds() - began_s > FRAME_S))
                break;
            event = next.type == EVENT_NONE ? next_event(app, 0) : next;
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
    app->work_began_s = clock_seconds();
    shell->fixed = &given;
    if (!shell_run_file(shell, path, &error))
        app_message(app, STYLE_BAD, "%s", error.message);
    shell->fixed = NULL;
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
    free(app->typed_ahead);
    free(app->recovered_path);
}

bool tui_run(Shell *shell, const char *startup, const Strings *commands, int *signal_number,
             Error *error)
{
    setlocale(LC_CTYPE, ""); /* but numbers keep their points */
    if (!terminal_open(recovery_after_crash, shell, error))
        return false;
    App app = {.shell = shell, .margin = USUAL_MARGIN};
    Progress progress = {show_progress, &app};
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
