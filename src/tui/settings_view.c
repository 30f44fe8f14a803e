/* The settings, changed with the arrow keys. */
#include "base/alloc.h"
#include "base/text.h"
#include "command/step.h"
#include "export/in_force.h"
#include "predict/warnings.h"
#include "tui/app.h"
#include "tui/prompt.h"

#include <string.h>

static bool is_listed(const App *app, SettingId id)
{
    const Setting *setting = &setting_table[id];
    const Session *session = &app->shell->session;
    return setting->group && setting->effect != EFFECT_ONCE &&
           (!setup_model_lacks(session->setup, id) || setting_changed(&session->now.settings, id));
}

/* SETTING_COUNT past the end; *count is then how many are listed. */
static SettingId setting_at(const App *app, int row, int *count)
{
    SettingId id = 0;
    for (*count = 0; id < SETTING_COUNT && (!is_listed(app, id) || (*count)++ < row);)
        id++;
    return id;
}

static SettingId setting_of(const App *app, int row)
{
    int count;
    return setting_at(app, row, &count);
}

static void update(App *app, Scroll *scroll)
{
    setting_at(app, SETTING_COUNT, &scroll->count);
}

static void draw_note(const Study *study, SettingId id, bool given, Pen pen)
{
    const char *idle = setup_no_effect(study->setup, id);
    Label source = in_force_source(study, id);
    if (*source.text)
        pen_printf(&pen, STYLE_ACCENT, "%s: ", source.text);
    if (idle)
        pen_text(&pen, given ? STYLE_WARNING : STYLE_DIM, "no effect: ");
    pen_clipped(&pen, STYLE_DIM, idle ? idle : setting_table[id].help);
}

static void draw(App *app, const Scroll *scroll, Rect area)
{
    Study study = shell_study(app->shell);
    for (int row = scroll->top; row < MIN(scroll->count, scroll->top + scroll->height); row++) {
        SettingId id = setting_of(app, row);
        const Setting *setting = &setting_table[id];
        bool here = row == scroll->cursor,
             given = setting_given(&app->shell->session.now.settings, id);
        bool heads = row == scroll->top ||
                     !text_equal(setting->group, setting_table[setting_of(app, row - 1)].group);
        Pen pen = pen_at(area, row - scroll->top);
        Pen group = pen_field(&pen, area.width < 100 ? 0 : 14);
        pen_text(&group, STYLE_ACCENT, heads ? setting->group : "");
        pen_printf(&pen, here ? STYLE_CURSOR : STYLE_PLAIN, "%-20s", setting->name);
        char *value = in_force_text(&study, id);
        pen_text(&pen, STYLE_ACCENT, here ? "◀" : " ");
        Pen field = pen_field(&pen, 15);
        pen_clipped(&field, given ? STYLE_BOLD : STYLE_PLAIN, *value ? value : "-");
        pen_text(&pen, STYLE_ACCENT, here ? "▸ " : "  ");
        draw_note(&study, id, given, pen);
        free(value);
    }
}

static bool matches(App *app, int row, const char *pattern)
{
    return strcasestr(setting_table[setting_of(app, row)].name, pattern);
}

static bool type_value(App *app, int row, Error *error)
{
    prompt_open(label_of(":set %s ", setting_table[setting_of(app, row)].name).text);
    return true;
}

static bool step_value(App *app, int row, int direction, Error *error)
{
    return step_setting(app->shell, setting_of(app, row), direction, error);
}

const View settings_view = {
    .name = "settings",
    .hints =
        "? help, h/l change, Enter type a value, o optimize, a auto, u undo, Tab view, Esc back",
    .shows_stages = true,
    .has_cursor = true,
    .update = update,
    .draw = draw,
    .matches = matches,
    .select = type_value,
    .sideways = step_value};
