/* The command is read as a script in which all else is blank, so that places in it are places in
 * the file, and the editor needs to know nothing more. */
#include "launch/manifest.h"

#include "base/text.h"
#include "launch/shell/script.h"
#include "launch/vocabulary.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *text;
    char *script;
    bool has_shell; /* rather than a list of words */
} Mask;

static const char *own_key(const LaunchOption *option)
{
    const char *dot = strrchr(option->name, '.');
    return dot ? dot + 1 : option->name;
}

static bool is_block(char first)
{
    return first == '|' || first == '>';
}

static void keep_scalar(Mask *mask, Span span)
{
    const char *text = mask->text;
    char first = text[span.start];
    if (is_block(first))
        span.start += strcspn(text + span.start, "\n");
    else if (first == '"' || first == '\'')
        span = (Span){span.start + 1, span.end - 1};
    for (int i = span.start; i < span.end; i++)
        mask->script[i] = text[i] == '\n' && first != '|' && text[i - 1] != '\\' ? ' ' : text[i];
    mask->has_shell = true;
}

/* Where the item of a list that begins at `start` ends. */
static int item_end(const char *text, int start, int limit, bool flow)
{
    char first = text[start];
    if (is_block(first))
        return limit;
    int end = start + 1;
    if (first == '"' || first == '\'') {
        while (end < limit && text[end] != first)
            end += first == '"' && text[end] == '\\' ? 2 : 1;
        return end < limit ? end + 1 : limit;
    }
    while (end < limit && !strchr(flow ? ",]\n" : "\n", text[end]) &&
           !text_starts(text + end, " #"))
        end++;
    return end;
}

static void keep_item(Mask *mask, Span item, int list_start)
{
    char *word = text_slice(mask->text + item.start, item.end - item.start);
    /* The text after sh -c. */
    if (is_block(*word) ||
        (strstr(word, " -") && launch_mentions(word, "torchrun " JOB_PROGRAMS))) {
        memset(mask->script + list_start, ' ', item.start - list_start);
        keep_scalar(mask, item);
    } else {
        memcpy(mask->script + item.start, word, item.end - item.start);
    }
    free(word);
}

static void keep_value(Mask *mask, Span span)
{
    const char *text = mask->text;
    bool flow = text[span.start] == '[';
    if (!flow && !text_starts(text + span.start, "- ")) {
        keep_scalar(mask, span);
        return;
    }
    for (int at = span.start + 1; at < span.end && !mask->has_shell;) {
        if (text[at] == '#') {
            at += strcspn(text + at, "\n");
        } else if (strchr(" \t\n,]", text[at]) || text_starts(text + at, "- ")) {
            at++;
        } else {
            Span item = {at, item_end(text, at, span.end, flow)};
            keep_item(mask, item, span.start);
            at = item.end;
        }
    }
}

static const LaunchOption *find_command(const LaunchFile *file)
{
    for (int i = 0; i < file->option_count; i++) {
        const LaunchOption *option = &file->options[i];
        if (option->value && launch_among(own_key(option), "command args run entrypoint") &&
            strstr(option->value, "--") && launch_mentions(option->value, JOB_OPTIONS " --tp"))
            return option;
    }
    return NULL;
}

static void keep_program(Mask *mask, const LaunchFile *file, const LaunchOption *arguments)
{
    char *name =
        text_format("%.*scommand", (int)(own_key(arguments) - arguments->name), arguments->name);
    const LaunchOption *program = launch_find(file, OPTION_FLAG, name);
    if (program && program->value_at.end < arguments->value_at.start)
        keep_value(mask, program->value_at);
    free(name);
}

/* In a list a new word would have to be an item of its own, and a variable needs a shell. */
static int count_fixed_words(const LaunchFile *job, bool has_shell)
{
    int count = 0;
    for (int i = 0; i < job->option_count; i++) {
        const LaunchOption *option = &job->options[i];
        if (has_shell && (job->words.count || option->kind != OPTION_VARIABLE))
            continue;
        Strings words = strings_split(option->value ? option->value : "", " ");
        count += 1 + words.count;
        strings_free(&words);
    }
    return count;
}

void manifest_read(const char *text, const Strings *variables, LaunchFile *file)
{
    const LaunchOption *command = find_command(file);
    if (!command)
        return;
    Mask mask = {.text = text, .script = text_copy(text)};
    memset(mask.script, ' ', strlen(text));
    /* The lines before it stay, for the numbers in warnings. */
    for (int i = 0; i < command->name_at.start && is_block(text[command->value_at.start]); i++)
        mask.script[i] = text[i] == '\n' ? '\n' : ' ';
    keep_value(&mask, command->value_at);
    if (!mask.has_shell)
        keep_program(&mask, file, command);
    LaunchFile job = {0};
    bool read = script_read(mask.script, variables, &job, NULL);
    job.work += file->work;
    file->work = job.work;
    job.fixed_words += count_fixed_words(&job, mask.has_shell);
    launch_free(read ? file : &job);
    if (read)
        *file = job;
    free(mask.script);
}
