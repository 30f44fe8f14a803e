#include "tui/events.h"

#include "base/text.h"
#include "tui/count.h"
#include "tui/mouse.h"
#include "tui/prompt.h"

#include <stdlib.h>
#include <string.h>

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

void events_handle(App *app, Event event)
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
