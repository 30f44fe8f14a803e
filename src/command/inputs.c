#include "command/inputs.h"

#include "base/alloc.h"
#include "base/text.h"
#include "read/config/own_families.h"

#include <sys/stat.h>
#include <unistd.h>

void inputs_add(InputFiles *inputs, const char *path, bool is_saved_plan)
{
    for (int i = 0; i < inputs->count; i++)
        if (text_equal(inputs->items[i].path, path) &&
            inputs->items[i].is_saved_plan == is_saved_plan)
            return;
    APPEND(inputs->items, inputs->count, (InputFile){text_copy(path), is_saved_plan});
}

void inputs_add_state(InputFiles *inputs, const State *state)
{
    inputs_add(inputs, state->path, state->is_saved_plan);
    for (int i = 0; i < state->model->files.count; i++)
        inputs_add(inputs, state->model->files.items[i], false);
    char *families = state->model->config ? own_families_path() : NULL;
    if (families)
        inputs_add(inputs, families, false);
    free(families);
    for (int id = 0; id < SETTING_COUNT; id++) {
        if (setting_table[id].type != VALUE_FILE || !setting_given(&state->settings, id))
            continue;
        char *path = setting_text(&state->settings, id);
        inputs_add(inputs, path, false);
        free(path);
    }
}

static bool is_file(const char *path, const struct stat *file)
{
    struct stat found;
    int failed = text_equal(path, "-") ? fstat(STDIN_FILENO, &found) : stat(path, &found);
    return !failed && found.st_dev == file->st_dev && found.st_ino == file->st_ino;
}

bool inputs_check_output(const InputFiles *inputs, const char *path, bool saves_plan, Error *error)
{
    struct stat output;
    if (stat(path, &output) != 0 || !S_ISREG(output.st_mode))
        return true;
    for (const InputFile *input = inputs->items; input < inputs->items + inputs->count; input++)
        if (!(saves_plan && input->is_saved_plan) && is_file(input->path, &output))
            return fail(error, "%s is an input and would be lost: choose another name", path);
    return true;
}

void inputs_free(InputFiles *inputs)
{
    for (int i = 0; i < inputs->count; i++)
        free(inputs->items[i].path);
    free(inputs->items);
}
