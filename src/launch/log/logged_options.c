/* The settings that a log prints, in all the forms that it may print them. */
#include "launch/log/reader.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "launch/literal.h"
#include "launch/shell/script.h"
#include "launch/yaml_file.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MAX_OPTIONS = 8000, MAX_VALUE_BYTES = 4096, MAX_BLOCK_BYTES = 1 << 18, MAX_READINGS = 8 };

void log_set(LogReader *reader, const char *name, const char *value)
{
    LaunchFile *file = &reader->file;
    int index = names_find(&reader->names, name), line = MIN(reader->line_number, INT_MAX);
    if (value && strlen(value) > MAX_VALUE_BYTES)
        return;
    if (index >= 0) {
        text_replace(&file->options[index].value, value);
        file->options[index].line = line;
    } else if (file->option_count < MAX_OPTIONS) {
        name = launch_add(file, OPTION_FLAG, name, value, line)->name;
        names_add(&reader->names, name, file->option_count - 1);
    }
}

void log_set_number(LogReader *reader, const char *name, double value)
{
    if (!isnan(value))
        log_set(reader, name, label_of("%.15g", value).text);
}

double log_option(const LogReader *reader, const char *name, double otherwise)
{
    int index = names_find(&reader->names, name);
    const char *value = index < 0 ? NULL : reader->file.options[index].value;
    return value && log_number(value) > 0 ? log_number(value) : otherwise;
}

/* DeepSpeed prints 2048 as 2.048000e+03. */
static void set_plain(LogReader *reader, const char *name, const char *value)
{
    double number;
    if (value && strstr(value, "e+") && parse_number(value, &number, NULL))
        log_set_number(reader, name, number);
    else
        log_set(reader, name, value);
}

/* Frees `found`. */
static void set_all(LogReader *reader, LaunchFile *found)
{
    for (int i = 0; i < found->option_count; i++)
        if (found->options[i].kind == OPTION_FLAG && !found->options[i].unknown)
            set_plain(reader, found->options[i].name, found->options[i].value);
    launch_free(found);
}

static void set_text(LogReader *reader, const char *name, const char *text, size_t length)
{
    char *word = text_trimmed(text, length), *value = NULL;
    bool plain = (strchr("['", *word) || launch_among(word, "True False None")) &&
                 literal_value(word, &value);
    log_set(reader, name, plain ? value : word);
    free(value);
    free(word);
}

void log_word(LogReader *reader, const LogRule *rule, const char *rest)
{
    rest += strspn(rest, ". ");
    if (isnan(log_number(rest)) || isalpha((unsigned char)rest[strspn(rest, "0123456789")]))
        set_text(reader, rule->name, rest, strcspn(rest, " ,"));
    else
        log_set_number(reader, rule->name, log_number(rest));
}

void log_fields(LogReader *reader, const LogRule *rule, const char *rest)
{
    LaunchFile found = {0};
    literal_read_fields(rest + strspn(rest, ". "), rule->name, &found);
    set_all(reader, &found);
}

/* Megatron pads each argument's name with dots to one width, by which its lines are known. */
void log_dotted_line(LogReader *reader, const LogRule *rule, const char *rest)
{
    enum { WIDTH = 48 };
    const char *end = rest - strlen(rule->mark), *start = end, *dots = end + 1;
    while (start > reader->line && (isalnum((unsigned char)start[-1]) || start[-1] == '_'))
        start--;
    size_t count = strspn(dots, ".");
    if (end == start || end - start + count != WIDTH || dots[count] != ' ')
        return;
    char *name = text_slice(start, end - start);
    set_text(reader, name, dots + count, strlen(dots + count));
    free(name);
    reader->frameworks |= 1 << LOG_MEGATRON;
}

/* A command that the shell has echoed, under set -x. */
void log_command(LogReader *reader, const LogRule *rule, const char *rest)
{
    const char *start = rest - strlen(rule->mark);
    if (start != reader->line + log_prefix_length(reader->line) || !strstr(rest, " --") ||
        reader->commands_read++ >= MAX_READINGS)
        return;
    LaunchFile found = {0};
    if (script_read(start + 1, &(Strings){0}, &found, NULL) && found.words.count) {
        reader->file.nodes = found.nodes;
        reader->file.gpus_per_node = found.gpus_per_node;
        strings_free(&reader->file.words);
        strings_add_all(&reader->file.words, &found.words);
        /* In a log, no value means None. */
        for (int i = 0; i < found.option_count; i++)
            if (!found.options[i].value && found.options[i].style == STYLE_FLAG)
                found.options[i].value = text_copy("true");
        set_all(reader, &found);
    }
    launch_free(&found);
}

static void set_degree(LogReader *reader, const char *axis, double degree, double *gpus)
{
    static const struct {
        const char *axes, *option;
        bool takes_gpus;
    } degrees[] = {
        {"pp", "pipeline_parallel_degree", true},
        {"dp_replicate", "data_parallel_replicate_degree", true},
        {"dp_shard dp", "data_parallel_shard_degree", true},
        {"dp_shard_mod_ep dp_shard_in_ep", NULL, true},
        {"cp", "context_parallel_degree", true},
        {"tp", "tensor_parallel_degree", true},
        {"ep", "expert_parallel_degree", false},
        {"etp", "expert_tensor_parallel_degree", false},
    };
    for (int i = 0; i < COUNT_OF(degrees); i++) {
        if (!launch_among(axis, degrees[i].axes) || !(degree >= 1))
            continue;
        *gpus *= degrees[i].takes_gpus ? degree : 1;
        if (degrees[i].option)
            log_set_number(reader, label_of("parallelism.%s", degrees[i].option).text, degree);
    }
}

/* "parallelism: pp=1, tp=2" or, in older releases, "['pp', 'tp'], [1, 2]". */
void log_mesh(LogReader *reader, const LogRule *rule, const char *rest)
{
    bool listed = *rest == '[';
    Strings words = strings_split(listed ? rest : rest + strcspn(rest, " "), "[]',= ");
    double gpus = 1;
    for (int i = 0, half = words.count / 2; i < half; i++)
        set_degree(reader, words.items[listed ? i : 2 * i],
                   log_number(words.items[listed ? half + i : 2 * i + 1]), &gpus);
    if (gpus <= MEASURED_MAX_RANKS)
        reader->file.gpus = gpus;
    strings_free(&words);
}

void log_open_block(LogReader *reader, const LogRule *rule, const char *rest)
{
    Block *block = &reader->block;
    bool json = text_ends(rule->mark, "{");
    if (json && *text_skip_space(rest)) {
        log_fields(reader, &(LogRule){.name = ""}, rest - 1);
        return;
    }
    if (block->kind || reader->blocks_read++ >= MAX_READINGS)
        return;
    block->kind = json ? BLOCK_JSON : BLOCK_YAML;
    snprintf(block->prefix, sizeof block->prefix, "%.*s", log_prefix_length(reader->line),
             reader->line);
    buffer_puts(&block->text, json ? "{\n" : "");
}

static void close_block(LogReader *reader)
{
    Block *block = &reader->block;
    LaunchFile found = {0};
    /* What comes before a fault is kept. */
    if (block->kind == BLOCK_JSON)
        literal_read_json(buffer_text(&block->text), &found, NULL);
    else
        yaml_file_read(buffer_text(&block->text), &found, NULL);
    set_all(reader, &found);
    block->kind = BLOCK_NONE;
    buffer_free(&block->text);
}

static bool is_yaml(const char *line)
{
    size_t key = strcspn(line, ": [");
    return !*line || *line == ' ' || text_starts(line, "- ") || (key && line[key] == ':');
}

bool log_continue_block(LogReader *reader, const char *line)
{
    Block *block = &reader->block;
    if (!block->kind || (line && !text_starts(line, block->prefix)))
        return false;
    const char *text = line ? line + strlen(block->prefix) : "";
    bool json = block->kind == BLOCK_JSON,
         belongs = line && (json ? strchr(" }", *text) != NULL : is_yaml(text));
    if (belongs && *text)
        buffer_printf(&block->text, "%s\n", text);
    /* NeMo's logger puts a line of its own between the title and the config. */
    bool begun = block->text.length || !text_starts(text, "[NeMo");
    if (!line || block->text.length > MAX_BLOCK_BYTES || (belongs ? *text == '}' : begun))
        close_block(reader);
    return belongs;
}
