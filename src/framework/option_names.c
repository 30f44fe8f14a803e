#include "framework/option_names.h"

#include "base/alloc.h"
#include "base/text.h"

#include <string.h>

/* The next of some words, or 0 at their end. */
static size_t next_word(const char **words, size_t last_length)
{
    *words = text_skip_space(*words + last_length);
    return strcspn(*words, " ");
}

static bool same_start(const char *a, const char *b, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (a[i] != b[i] && !(a[i] && strchr("-_", a[i]) && strchr("-_", b[i])))
            return false;
    return true;
}

/* A key may lie in one of the framework's sections. Hydra's overrides may begin with a plus. */
static bool is_called(const Framework *framework, const char *option, const char *name,
                      size_t length)
{
    option += strspn(option, "+");
    size_t own = strlen(option);
    if (own < length || !same_start(option + own - length, name, length))
        return false;
    if (own == length)
        return true;
    const char *sections = framework->import->sections ? framework->import->sections : "";
    size_t before = own - length - 1;
    for (size_t size = 0; option[before] == '.' && (size = next_word(&sections, size));)
        if (size == before && same_start(option, sections, size))
            return true;
    return false;
}

static bool is_among(const Framework *framework, const char *option, const char *names)
{
    for (size_t size = 0; names && (size = next_word(&names, size));)
        if (is_called(framework, option, names, size))
            return true;
    return false;
}

static bool is_named(const Framework *framework, const FrameworkOption *row, const char *option)
{
    return is_among(framework, option, row->name + strspn(row->name, "-")) ||
           is_among(framework, option, row->also);
}

static bool begins_any(const char *option, const char *names)
{
    for (size_t size = 0; names && (size = next_word(&names, size));)
        if (strlen(option) <= size && same_start(option, names, strlen(option)))
            return true;
    return false;
}

/* A shorter start might belong to one of the many flags that the tables leave out. */
static bool is_short_for(const Framework *framework, const FrameworkOption *row, const char *option)
{
    enum { SHORTEST = 8 };
    if (!framework->import->abbreviates || strlen(option) < SHORTEST)
        return false;
    for (const FrameworkOption *other = framework->command->flags; other->name; other++)
        if ((begins_any(option, other->name) || begins_any(option, other->also)) != (other == row))
            return false;
    return begins_any(option, row->name) || begins_any(option, row->also);
}

static bool is_row(const Framework *framework, const FrameworkOption *row,
                   const LaunchOption *option)
{
    return is_named(framework, row, option->name) || is_short_for(framework, row, option->name);
}

const LaunchOption *import_find_option(const Framework *framework, const FrameworkOption *row,
                                       OptionKind kind, const LaunchFile *file)
{
    const LaunchOption *found = NULL;
    for (const LaunchOption *option = file->options; option < file->options + file->option_count;
         option++)
        if (option->kind == kind && is_row(framework, row, option) &&
            (!option->unknown || !found || found->line))
            found = option;
    return found;
}

static bool has_row(const Framework *framework, const LaunchOption *option)
{
    FrameworkTable tables[MOST_TABLES];
    for (int t = framework_tables(framework, tables) - 1; t >= 0; t--)
        for (const FrameworkOption *row = tables[t].rows; row->name; row++)
            if (tables[t].of_environment == (option->kind == OPTION_VARIABLE) &&
                is_row(framework, row, option))
                return true;
    return false;
}

bool import_knows(int target, const LaunchOption *option)
{
    const Framework *framework = framework_of(target);
    return has_row(framework, option) ||
           is_among(framework, option->name, framework->import->unmodeled);
}

void import_list_unmodeled(int target, const LaunchFile *file, Strings *names)
{
    static const char *const idle[] = {"false", "0", "0.0", "none", NULL_VALUE, "", "[]"};
    const Framework *framework = framework_of(target);
    for (const LaunchOption *option = file->options; option < file->options + file->option_count;
         option++) {
        bool active = is_among(framework, option->name, framework->import->unmodeled);
        for (int i = 0; active && i < COUNT_OF(idle); i++)
            active = !text_equal(option->value, idle[i]);
        if (active)
            strings_add_once(names, "%s", option->name);
    }
}

/* A program's name weighs as much as a few options. */
static int likelihood(const Framework *framework, const LaunchFile *file)
{
    enum { PROGRAM = 6 };
    int score = 0;
    for (int i = 0; i < file->option_count; i++)
        score += has_row(framework, &file->options[i]);
    const char *programs = framework->import->programs;
    for (size_t size = 0; (size = next_word(&programs, size));)
        for (int i = 0; i < MIN(file->words.count, 2); i++)
            if (memmem(file->words.items[i], strlen(file->words.items[i]), programs, size))
                return score + PROGRAM;
    return score;
}

int import_detect(const LaunchFile *file)
{
    int best = TARGET_NONE, most = 0;
    for (int target = 0; target < TARGET_COUNT; target++) {
        int score = framework_of(target)->import ? likelihood(framework_of(target), file) : 0;
        if (score > most) {
            best = target;
            most = score;
        }
    }
    return best;
}

Dialect import_dialect(int target, const LaunchFile *file)
{
    const Framework *framework = framework_of(target);
    const FrameworkImport *import = framework->import;
    bool in_sections = false;
    for (const LaunchOption *option = file->options; option < file->options + file->option_count;
         option++) {
        if (is_among(framework, option->name, import->older_signs))
            return DIALECT_OLDER;
        in_sections |=
            import->sections && text_starts(option->name + strspn(option->name, "+"), "model.");
    }
    return in_sections ? DIALECT_SECTIONS : DIALECT_PLAIN;
}
