#include "launch/launch_file.h"

#include "base/alloc.h"
#include "base/text.h"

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

bool launch_same_name(const char *a, const char *b)
{
    while (*a && (*a == *b || (is_joiner(*a) && is_joiner(*b)))) {
        a++;
        b++;
    }
    return *a == *b;
}

const LaunchOption *launch_find(const LaunchFile *file, OptionKind kind, const char *name)
{
    for (int i = file->option_count - 1; i >= 0; i--)
        if (file->options[i].kind == kind && launch_same_name(file->options[i].name, name))
            return &file->options[i];
    return NULL;
}

void launch_free(LaunchFile *file)
{
    for (int i = 0; i < file->option_count; i++) {
        free(file->options[i].name);
        free(file->options[i].value);
        free(file->options[i].unknown);
    }
    free(file->options);
    free(file->gpu_name);
    free(file->gpus_unknown);
    strings_free(&file->words);
    strings_free(&file->warnings);
    *file = (LaunchFile){0};
}
