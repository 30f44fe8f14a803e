/* Completion at the prompt and in bash, both from the tables of commands and settings. */
#include "command/complete.h"

#include "base/alloc.h"
#include "base/data.h"
#include "base/text.h"
#include "command/options.h"
#include "command/shell.h"

/* True if file names could follow too. */
static bool setting_values(SettingId id, Strings *words)
{
    setting_choices(id, words);
    if (id == SET_GPU || id == SET_PROFILE_GPU)
        gpu_names(words);
    if (id == SET_HARDWARE)
        data_names("clusters/", words);
    return setting_table[id].type == VALUE_FILE;
}

static void example_paths(Strings *words)
{
    Strings names = {0};
    data_names("examples/", &names);
    for (int i = 0; i < names.count; i++)
        strings_add(words, EXAMPLE_PREFIX "%s", names.items[i]);
    strings_free(&names);
}

static bool complete_setting(const Strings *typed, Strings *words)
{
    SettingId id;
    if (typed->count == 2 && setting_find(typed->items[1], &id, NULL))
        return setting_values(id, words);
    for (id = 0; typed->count == 1 && id < SETTING_COUNT; id++)
        if (setting_table[id].group)
            strings_add(words, "%s", setting_table[id].name);
    return false;
}

static void usage_words(const char *usage, Strings *words)
{
    Strings all = strings_split(usage, "[|] ");
    for (int i = 0; i < all.count; i++)
        if (all.items[i][0] >= 'a')
            strings_add(words, "%s", all.items[i]);
    strings_free(&all);
}

static bool complete_argument(const Shell *shell, const Command *command, const Strings *typed,
                              Strings *words)
{
    const Model *model = shell->session.now.model;
    if (command->completion == COMPLETE_SETTING)
        return complete_setting(typed, words);
    if (command->completion == COMPLETE_GPU)
        gpu_names(words);
    if (typed->count > 1)
        return command->completion == COMPLETE_FORMAT;
    if (command->completion == COMPLETE_FORMAT)
        export_names(words);
    if (command->completion == COMPLETE_WORDS)
        usage_words(command->usage, words);
    if (text_equal(command->name, "open"))
        example_paths(words);
    for (int i = 0; command->completion == COMPLETE_PART && i < model->part_list_count; i++)
        for (int slot = 0; slot < model->part_lists[i].count; slot++)
            strings_add_once(words, "%s", parts_slot_name(&model->part_lists[i], slot));
    bool layers = command->completion == COMPLETE_LAYER || command->completion == COMPLETE_PART;
    for (int i = 0; layers && i < model->layer_count; i++)
        strings_add(words, "%s", model->layers[i].id);
    for (int i = 0; command->completion == COMPLETE_KEPT && i < shell->kept.count; i++)
        strings_add(words, "%s", shell->kept.items[i].name);
    return command->completion == COMPLETE_FILE;
}

bool shell_complete(const Shell *shell, const char *before, Strings *words)
{
    Strings typed = strings_split(before, " ");
    if (!typed.count)
        shell_command_names(shell, words);
    const Command *command = typed.count ? shell_find(shell, before, NULL) : NULL;
    bool files = command && complete_argument(shell, command, &typed, words);
    strings_free(&typed);
    return files;
}

/* Frees the words. */
static void put_case(Buffer *out, const char *pattern, Strings *words, bool files)
{
    char *list = strings_join(words, " ");
    buffer_printf(out, "    %s) words='%s' files=%s ;;\n", pattern, list, files ? "yes" : "");
    free(list);
    strings_free(words);
}

void complete_for_bash(Buffer *out)
{
    Strings flags = {0}, words = {0};
    buffer_puts(out,
                "# Bash completion for stagecut, from: stagecut --print-completion\n"
                "_stagecut() {\n"
                "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD-1]}\n"
                "    local words files\n"
                "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD-2]}\n"
                "    [[ $current == = ]] && current=\n"
                "    case $previous in\n");
    for (int id = 0; id < SETTING_COUNT; id++) {
        if (!setting_table[id].group)
            continue;
        strings_add(&flags, "--%s", setting_table[id].name);
        if (setting_table[id].type != VALUE_SWITCH)
            put_case(out, flags.items[flags.count - 1], &words, setting_values(id, &words));
    }
    for (int id = 0; id < OPTION_ID_COUNT; id++)
        strings_add(&flags, "--%s", option_table[id].name);
    export_names(&words);
    put_case(out, "--export", &words, false);
    shell_complete(&(Shell){0}, "", &words);
    put_case(out, "-c | --command", &words, false);
    char *list = strings_join(&flags, " ");
    buffer_printf(
        out,
        "    *) if [[ $current == -* ]]; then words='%s'; else files=yes; fi ;;\n"
        "    esac\n"
        "    mapfile -t COMPREPLY < <(compgen ${files:+-f} -W \"$words\" -- \"$current\")\n"
        "}\n"
        "complete -o filenames -F _stagecut stagecut\n",
        list);
    free(list);
    strings_free(&flags);
}
