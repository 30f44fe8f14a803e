#include "launch/launch_file.h"

#include "base/alloc.h"
#include "base/text.h"

#include <string.h>

LaunchOption *launch_add(LaunchFile *file, OptionKind kind, const char *name, const char *value,
                         int line)
{
    LaunchOption option = {
        .kind = kind, .name = text_copy(name), .value = text_copy(value), .line = line};
    APPEND(file->options, file->option_count, option);
    return &file->options[file->option_count - 1];
}

static bool is_joiner(char c)
{
    return c == '-' || c == '_';
}

static bool starts_alike(const char *text, const char *word, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (text[i] != word[i] && !(is_joiner(text[i]) && is_joiner(word[i])))
            return false;
    return true;
}

bool launch_same_name(const char *a, const char *b)
{
    size_t length = strlen(b);
    return starts_alike(a, b, length) && !a[length];
}

bool launch_mentions(const char *text, const char *words)
{
    for (size_t length; (length = strcspn(words, " ")); words = text_skip_space(words + length))
        for (const char *at = text; (at = strchr(at, *words)); at++)
            if (starts_alike(at, words, length))
                return true;
    return false;
}

bool launch_among(const char *word, const char *words)
{
    for (size_t length; (length = strcspn(words, " ")); words = text_skip_space(words + length))
        if (starts_alike(word, words, length) && !word[length])
            return true;
    return false;
}

void launch_number_lines(LaunchFile *file, const char *text)
{
    size_t length = strlen(text);
    int *lines = NEW(int, length + 1);
    for (size_t i = 0; i < length; i++)
        lines[i + 1] = lines[i] + (text[i] == '\n');
    for (int i = 0; i < file->option_count; i++)
        if (file->options[i].name_at.end)
            file->options[i].line = 1 + lines[file->options[i].name_at.start];
    free(lines);
}

const LaunchOption *launch_find(const LaunchFile *file, OptionKind kind, const char *name)
{
    for (int i = file->option_count - 1; i >= 0; i--)
        if (file->options[i].kind == kind && launch_same_name(file->options[i].name, name))
            return &file->options[i];
    return NULL;
}

static void free_option(LaunchOption *option)
{
    free(option->name);
    free(option->value);
    free(option->unknown);
}

void launch_drop_editor_options(LaunchFile *file)
{
    int kept = 0;
    for (int i = 0; i < file->option_count; i++)
        if (file->options[i].kind <= OPTION_VARIABLE)
            file->options[kept++] = file->options[i];
        else
            free_option(&file->options[i]);
    file->option_count = kept;
}

void launch_free(LaunchFile *file)
{
    for (int i = 0; i < file->option_count; i++)
        free_option(&file->options[i]);
    free(file->options);
    free(file->gpu_name);
    free(file->gpus_unknown);
    strings_free(&file->words);
    strings_free(&file->warnings);
    *file = (LaunchFile){0};
}
