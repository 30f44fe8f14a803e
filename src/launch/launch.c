#include "launch/launch.h"

#include "base/alloc.h"
#include "base/text.h"
#include "launch/interpolate.h"
#include "launch/literal.h"
#include "launch/manifest.h"
#include "launch/shell/script.h"
#include "launch/vocabulary.h"
#include "launch/yaml_file.h"

#include <ctype.h>
#include <string.h>

#define FENCE "```"
#define KEY_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.\"'"

static const char *next_line(const char *line)
{
    return text_skip_space(line + strcspn(line, "\n"));
}

static const char *skip_comments(const char *text)
{
    const char *at = text_skip_space(text);
    while (*at == '#' || text_starts(at, "//") || text_starts(at, FENCE))
        at = next_line(at);
    return at;
}

static bool is_table_header(const char *line)
{
    return *line == '[' && isalpha((unsigned char)line[1]) &&
           line[1 + strspn(line + 1, KEY_BYTES)] == ']';
}

/* The first line that is no comment tells. */
LaunchSyntax launch_syntax(const char *text)
{
    const char *line = skip_comments(text), *after = line + strspn(line, KEY_BYTES);
    if (text_starts(text, "#!") && !text_starts(text, "#!/usr/bin/env python"))
        return SYNTAX_SHELL;
    if (*line == '{' && strchr("\"}", *skip_comments(line + 1)))
        return SYNTAX_JSON;
    if (text_starts(line, "---") || text_starts(line, "%YAML") ||
        (after > line && *after == ':' && strchr(" \t\n", after[1])))
        return SYNTAX_YAML;
    if (is_table_header(line) ||
        (after > line && *after == ' ' && after[strspn(after, " ")] == '=') ||
        (text_starts(line, "config.") && *after == '='))
        return SYNTAX_TOML;
    return SYNTAX_SHELL;
}

static bool has_telling_flag(const char *text)
{
    bool found = false;
    for (const char *at = text; *at && !found; at = text_skip_space(at + strcspn(at, " \t\n"))) {
        size_t length = strspn(at, KEY_BYTES "+");
        if (*at != '-' && at[length] != '=')
            continue;
        char *name = text_slice(at, length);
        found = launch_among(name, JOB_SHORT_FLAGS) || text_ends(name, "_LAYER_PARTITION") ||
                ((*at == '-' || strchr(name, '.')) && launch_mentions(name, JOB_OPTIONS));
        free(name);
    }
    return found;
}

bool launch_recognises(const char *text)
{
    char *head = text_slice(text, strnlen(text, LAUNCH_MAX_KB << 10));
    bool known = false;
    switch (launch_syntax(head)) {
    case SYNTAX_JSON:
        known = launch_mentions(
                    head, "\"zero_optimization\" \"train_batch_size\" "
                          "\"train_micro_batch_size_per_gpu\" \"gradient_accumulation_steps\"") &&
                !strstr(head, "\"model_type\"");
        break;
    case SYNTAX_SHELL:
        known = text_starts(head, "#!") || strstr(head, "#SBATCH") || has_telling_flag(head) ||
                strstr(head, "vllm serve ") ||
                (strstr(head, " -") && launch_mentions(head, "torchrun " JOB_PROGRAMS));
        break;
    default:
        known = launch_mentions(head, JOB_OPTIONS " flavor") || text_starts(head, "tp:") ||
                strstr(head, "\ntp:") || text_starts(skip_comments(head), "config.");
    }
    free(head);
    return known;
}

static bool read_yaml(const char *text, const Strings *variables, LaunchFile *file, Error *error)
{
    if (!yaml_file_read(text, file, error))
        return false;
    manifest_read(text, variables, file);
    return file->syntax == SYNTAX_SHELL || interpolate(file, variables, error);
}

static bool read_syntax(const char *text, const Strings *variables, LaunchFile *file, Error *error)
{
    if (strnlen(text, (LAUNCH_MAX_KB << 10) + 1) > LAUNCH_MAX_KB << 10)
        return fail(error, "a script or a config may have at most %d KiB", LAUNCH_MAX_KB);
    file->syntax = launch_syntax(text);
    if (file->syntax == SYNTAX_YAML)
        return read_yaml(text, variables, file, error);
    if (file->syntax == SYNTAX_TOML)
        return literal_read_toml(text, file, error);
    if (file->syntax == SYNTAX_JSON)
        return literal_read_json(text, file, error);
    return script_read(text, variables, file, error);
}

/* Markdown's fences around a paste become spaces, so that all else keeps its place. The caller
 * frees it. */
static char *unfenced(const char *text)
{
    char *plain = text_copy(text);
    bool fenced = text_starts(text_skip_space(text), FENCE);
    for (const char *line = text_skip_space(text); fenced && *line; line = next_line(line))
        if (text_starts(line, FENCE))
            memset(plain + (line - text), ' ', strcspn(line, "\n"));
    return plain;
}

bool launch_parse_all(const char *name, const char *text, const Strings *variables,
                      LaunchFile *file, Error *error)
{
    *file = (LaunchFile){0};
    char *plain = unfenced(text);
    bool ok = read_syntax(plain, variables ? variables : &(Strings){0}, file, error);
    free(plain);
    if (!ok) {
        size_t work = file->work;
        launch_free(file);
        file->work = work;
        return fail_at(error, "%s", name);
    }
    launch_number_lines(file, text);
    return true;
}

bool launch_parse(const char *name, const char *text, const Strings *variables, LaunchFile *file,
                  Error *error)
{
    if (!launch_parse_all(name, text, variables, file, error))
        return false;
    launch_drop_editor_options(file);
    return true;
}
