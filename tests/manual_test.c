/* The manual names every flag, key, command, format and JSON field. */
#include "support/support.h"

#include "command/options.h"
#include "tui/keys.h"

/* The words of one section of a page, with a space on both sides of each and no escapes. */
static const char *section(const char *page, const char *name)
{
    const char *text = slurp(fixture(label_of("../../man/%s", page).text));
    const char *start = strstr(text, label_of("\n.Sh %s\n", name).text);
    assert_non_null(start);
    const char *end = strstr(start + 1, "\n.Sh ");
    assert_non_null(end);
    Buffer words = {0};
    for (const char *at = start; at <= end; at++) {
        at += text_starts(at, "\\&") ? 2 : 0;
        buffer_putc(&words, *at == '\n' ? ' ' : *at);
        at += text_starts(at, "\n.");
    }
    return keep(buffer_take(&words));
}

static void require(const char *text, const char *macro, const char *word)
{
    if (!strstr(text, keep(text_format(" %s %s ", macro, word))) &&
        !strstr(text, keep(text_format(" , %s ", word))))
        fail_test("the manual lacks %s %s", macro, word);
}

static void every_flag_is_there(void **state)
{
    const char *options = section("stagecut.1", "OPTIONS");
    for (int id = 0; id < OPTION_ID_COUNT; id++)
        require(options, "Fl", label_of("-%s", option_table[id].name).text);
    for (const Setting *setting = setting_table; setting < setting_table + SETTING_COUNT; setting++)
        if (setting->group)
            require(options, "Fl", label_of("-%s", setting->name).text);
    for (int schedule = 0; schedule < SCHEDULE_COUNT; schedule++)
        require(options, "Cm", setting_choice(SET_SCHEDULE, schedule));
    for (const Exporter *exporter = export_table; exporter->name; exporter++)
        require(options, "Cm", exporter->name);
    Strings gpus = {0};
    gpu_names(&gpus);
    for (int i = 0; i < gpus.count; i++)
        assert_contains(options, gpus.items[i]);
    strings_free(&gpus);
}

static void every_key_is_there_and_works(void **state)
{
    const char *keys = section("stagecut.1", "KEYS");
    Shell shell = {.more_commands = explorer_commands};
    for (const Binding *binding = binding_table; binding->label; binding++) {
        require(keys, "Ic", binding->label);
        assert_non_null(shell_find(&shell, binding->command, NULL));
        assert_string_equal(keys_binding(binding->view, binding->keys[0])->command,
                            binding->command);
    }
}

static void every_command_and_view_is_there(void **state)
{
    const Command *tables[] = {command_table, explorer_commands};
    for (int t = 0; t < COUNT_OF(tables); t++)
        for (const Command *command = tables[t]; command->name; command++)
            require(section("stagecut.1", "COMMANDS"), "Ic", command->name);
    for (ViewId view = 0; view < VIEW_TABS; view++)
        require(section("stagecut.1", "THE SCREEN"), "Cm", views[view]->name);
}

static void require_fields(const char *text, const Json *json)
{
    if (json->key)
        require(text, "Va", json->key);
    if (text_equal(json->key, "settings")) /* they are the flags */
        return;
    for (int i = 0; i < json_count(json); i++)
        require_fields(text, json_item(json, i));
}

static void every_json_field_is_there(void **state)
{
    require_fields(section("stagecut.1", "JSON"), run_json("--schedule 1f1b --search"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_flag_is_there),
        cmocka_unit_test(every_key_is_there_and_works),
        cmocka_unit_test(every_command_and_view_is_there),
        cmocka_unit_test(every_json_field_is_there),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
