#include "support/launch_text.h"

#include "launch/launch.h"
#include "support/support.h"

const char *launch_summary(LaunchFile *file)
{
    Buffer out = {0};
    buffer_printf(&out, "%s:", keep(strings_join(&file->words, " ")));
    for (int i = 0; i < file->option_count; i++) {
        const LaunchOption *option = &file->options[i];
        buffer_printf(&out, " %s%s", option->kind == OPTION_VARIABLE ? "$" : "", option->name);
        if (option->value)
            buffer_printf(&out, "=%s", option->value);
        if (option->unknown)
            buffer_printf(&out, "?%s", option->unknown);
    }
    if (file->nodes || file->gpus_per_node)
        buffer_printf(&out, " nodes=%dx%d", file->nodes, file->gpus_per_node);
    if (file->gpus)
        buffer_printf(&out, " gpus=%d", file->gpus);
    if (file->gpu_name)
        buffer_printf(&out, " gpu=%s", file->gpu_name);
    if (file->gpus_unknown)
        buffer_printf(&out, " gpus?%s", file->gpus_unknown);
    for (int i = 0; i < file->warnings.count; i++)
        buffer_printf(&out, "; %s", file->warnings.items[i]);
    launch_free(file);
    return keep(buffer_take(&out));
}

const char *launch_read(const char *text, const char *variables)
{
    Strings pairs = strings_split(variables, " ");
    LaunchFile file;
    Error error;
    bool ok = launch_parse("job", text, &pairs, &file, &error);
    strings_free(&pairs);
    return ok ? launch_summary(&file) : keep(text_copy(error.message));
}
