/* The settings, changed with the arrow keys. */
#include "base/alloc.h"
#include "base/text.h"
#include "command/step.h"
#include "export/in_force.h"
#include "predict/warnings.h"
#include "tui/app.h"
#include "tui/prompt.h"

#include <string.h>

static bool is_listed(const Session *session, SettingId id)
{
    return setting_table[id].effect != EFFECT_ONCE &&
           (!setup_model_lacks(session->setup, id) || setting_changed(&session->now.settings, id));
}

static SettingOrder list_settings(const Session *session)
{
    SettingOrder all = setting_order(session->setup), listed = {0};
    for (int i = 0; i < all.count; i++)
        if (is_listed(session, all.items[i])) {
            listed.items[listed.count++] = all.items[i];
            listed.effective_count += i < all.effective_count;
        }
    return listed;
}

static SettingId setting_of(const App *app, int row)
{
    return app->settings.items[row];
}

/* A change may move settings into or out of effect. The cursor stays on its own. */
static void update(App *app, Scroll *scroll)
{
    SettingId at_cursor = setting_of(app, scroll->cursor);
    app->settings = list_settings(&app->shell->session);
    scroll->count = app->settings.count;
    for (int row = 0; row < scroll->count; row++)
        if (setting_of(app, row) == at_cursor)
            scroll->cursor = row;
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

static void draw_setting(const App *app, const Study *study, SettingId id, bool here, Pen pen)
{
    bool given = setting_given(&app->shell->session.now.settings, id);
    Style name = setup_no_effect(study->setup, id) ? STYLE_DIM : STYLE_PLAIN;
    pen_printf(&pen, here ? STYLE_CURSOR : name, "%-19s", setting_table[id].name);
    char *value = in_force_text(study, id);
    pen_text(&pen, STYLE_ACCENT, here ? "◀" : " ");
    Pen field = pen_field(&pen, 14);
    pen_clipped(&field, given ? STYLE_BOLD : STYLE_PLAIN, *value ? value : "-");
    pen_text(&pen, STYLE_ACCENT, here ? "▸ " : "  ");
    draw_note(study, id, given, pen);
    free(value);
}

static void draw(App *app, const Scroll *scroll, Rect area)
{
    enum { SECTION_WIDTH = 14, WIDE = 100 };
    Study study = shell_study(app->shell);
    const SettingOrder *order = &app->settings;
    for (int row = scroll->top; row < MIN(scroll->count, scroll->top + scroll->height); row++) {
        const char *section = setting_order_section(order, row);
        bool heads =
            row == scroll->top || !text_equal(section, setting_order_section(order, row - 1));
        Pen pen = pen_at(area, row - scroll->top);
        if (area.width >= WIDE)
            pen_printf(&pen, STYLE_ACCENT, "%-*s", SECTION_WIDTH, heads ? section : "");
        else if (heads)
            pen_right(&pen, STYLE_ACCENT, label_of(" %s", section).text);
        draw_setting(app, &study, setting_of(app, row), row == scroll->cursor, pen);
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

const View settings_view = {.name = "settings",
                            .hints = "? help, h/l change, Enter type a value, / find, o optimize, "
                                     "a auto, u undo, Tab view, Esc back",
                            .shows_stages = true,
                            .has_cursor = true,
                            .update = update,
                            .draw = draw,
                            .matches = matches,
                            .select = type_value,
                            .sideways = step_value,
                            .sideways_edits = true};
