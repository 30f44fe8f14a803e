#include "fuzz/jobs.h"

#include "base/alloc.h"
#include "base/text.h"
#include "fuzz/targets.h"
#include "launch/diff.h"
#include "launch/edit.h"
#include "launch/launch.h"
#include "launch/log.h"
#include "launch/smi.h"

#include <string.h>

static bool parse(const char *path, const char *text, LaunchSyntax syntax)
{
    if (launch_syntax(text) != syntax)
        return false;
    char *pairs[] = {"2=7b", "NODES=4"};
    LaunchFile file;
    Error error;
    bool recognised = launch_recognises(text);
    bool ok = launch_parse(path, text, &(Strings){pairs, COUNT_OF(pairs)}, &file, &error);
    fuzz_require(ok || text_starts(error.message, path), "an error that names the file");
    for (int i = 0, length = strlen(text); i < file.option_count; i++)
        fuzz_require(file.options[i].name_at.end <= length &&
                         file.options[i].value_at.end <= length,
                     "places within the text");
    launch_free(&file);
    return ok && recognised;
}

bool fuzz_script(const char *path, const char *text)
{
    return parse(path, text, SYNTAX_SHELL);
}

bool fuzz_yaml(const char *path, const char *text)
{
    return parse(path, text, SYNTAX_YAML);
}

bool fuzz_toml(const char *path, const char *text)
{
    return parse(path, text, SYNTAX_TOML);
}

bool fuzz_json(const char *path, const char *text)
{
    return parse(path, text, SYNTAX_JSON);
}

/* The text's length picks what is done, and to which of its options. */
static LaunchEdit pick_edit(const LaunchFile *file, size_t pick)
{
    static const LaunchEdit edits[] = {
        {.value = "3"},
        {.value = "Et*3|t*4L"},
        {.value = "a b", .list = true},
        {.value = NULL},
        {.action = EDIT_REMOVE},
        {.action = EDIT_NODES, .value = "5"},
        {.name = "layout", .value = "t|t"},
        {.name = "model.new.key", .value = "true"},
        {.kind = OPTION_VARIABLE, .name = "PARTITION", .value = "1,2"},
    };
    LaunchEdit edit = edits[pick % COUNT_OF(edits)];
    if (!edit.name) {
        const LaunchOption *option = &file->options[pick / COUNT_OF(edits) % file->option_count];
        edit.name = option->name;
        edit.kind = option->kind;
    }
    return edit;
}

static void check_edit(const char *text, const LaunchEdit *edit)
{
    Buffer out = {0}, diff = {0};
    Strings by_hand = {0};
    LaunchFile after;
    fuzz_require(launch_edit("", text, NULL, edit, 1, &out, &by_hand, NULL), "an edited text");
    fuzz_require(launch_parse("", buffer_text(&out), NULL, &after, NULL), "that it can be read");
    const LaunchOption *option = launch_find(&after, edit->kind, edit->name);
    if (!by_hand.count && edit->action <= EDIT_REMOVE && !strchr("-+", *edit->name))
        fuzz_require(!option == (edit->action == EDIT_REMOVE), "the edit to be made or told");
    launch_diff(text, buffer_text(&out), &diff);
    fuzz_require(!diff.length == text_equal(text, buffer_text(&out)), "a diff of any change");
    launch_free(&after);
    strings_free(&by_hand);
    buffer_free(&out);
    buffer_free(&diff);
}

bool fuzz_edit(const char *path, const char *text)
{
    /* The editor reads a text many times, and the fuzzer's limit of time is for one. */
    enum { MAX_WORK = 1 << 22 };
    LaunchFile file;
    bool ok =
        launch_parse(path, text, NULL, &file, NULL) && file.option_count && file.work < MAX_WORK;
    if (ok) {
        LaunchEdit edit = pick_edit(&file, strlen(text));
        check_edit(text, &edit);
    }
    launch_free(&file);
    return ok;
}

bool fuzz_log(const char *path, const char *text)
{
    size_t length = strlen(text);
    LogReader *reader = log_reader_new();
    log_reader_feed(reader, text, length / 3);
    log_reader_feed(reader, text + length / 3, length - length / 3);
    LaunchFile file;
    Measured measured;
    log_reader_finish(reader, &file, &measured);
    fuzz_require(!(measured.step_ms < 0) && file.gpus >= 0, "no negative figure");
    launch_free(&file);
    free(measured.ranks);
    return log_recognises(text);
}

bool fuzz_smi(const char *path, const char *text)
{
    Smi smi;
    bool ok = smi_recognises(text) && smi_parse(path, text, &smi, NULL);
    fuzz_require(!ok || (smi.gpu_count > 0 && smi.worst.kind <= smi.best.kind),
                 "GPUs, and ordered links");
    return ok;
}
