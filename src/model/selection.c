#include "model/selection.h"

#include "base/alloc.h"
#include "base/text.h"

#include <fnmatch.h>
#include <string.h>

/* The first `mark` that is not escaped or within brackets, or NULL. */
static const char *find_mark(const char *text, const char *mark)
{
    for (int depth = 0; *text; text++) {
        if (!depth && text_starts(text, mark))
            return text;
        if (*text == '\\' && text[1])
            text++;
        else if (*text == '(' || *text == '[')
            depth++;
        else if (depth && (*text == ')' || *text == ']'))
            depth--;
    }
    return NULL;
}

/* Without the spaces around it, but for an escaped one. */
static char *trimmed(const char *text, size_t length)
{
    const char *start = text_skip_space(text), *end = text + length;
    while (end > start && (end[-1] == ' ' || end[-1] == '\t') &&
           (end - start < 2 || end[-2] != '\\'))
        end--;
    return text_slice(start, MAX(0, end - start));
}

Strings selection_split(const char *list)
{
    Strings patterns = {0};
    for (const char *at = list; at;) {
        const char *comma = find_mark(at, ",");
        char *pattern = trimmed(at, comma ? (size_t)(comma - at) : strlen(at));
        if (*pattern)
            strings_add(&patterns, "%s", pattern);
        free(pattern);
        at = comma ? comma + 1 : NULL;
    }
    return patterns;
}

const char *selection_cut_value(char *entry)
{
    char *equals = strrchr(entry, '=');
    if (!equals)
        return NULL;
    char *pattern = trimmed(entry, equals - entry);
    memcpy(entry, pattern, strlen(pattern) + 1);
    free(pattern);
    return text_skip_space(equals + 1);
}

bool selection_matches(const char *pattern, const char *text)
{
    return text && (text_equal(pattern, text) || fnmatch(pattern, text, 0) == 0);
}

static char *unescaped(const char *pattern)
{
    Buffer plain = {0};
    for (; *pattern; pattern++) {
        pattern += *pattern == '\\' && pattern[1];
        buffer_putc(&plain, *pattern);
    }
    return buffer_take(&plain);
}

static bool is_called(const Layer *layer, const char *text)
{
    return text_equal(layer->name, text) || text_equal(layer->path, text);
}

static bool has_parent(const char *path, const char *module)
{
    size_t length = strlen(module);
    return path && text_starts(path, module) && path[length] && strchr(".:#", path[length]);
}

static bool lies_in(const Layer *layer, const char *module)
{
    return has_parent(layer->path, module) || has_parent(layer->id, module);
}

static bool is_globbed(const Layer *layer, const char *glob)
{
    return selection_matches(glob, layer->id) || selection_matches(glob, layer->name) ||
           selection_matches(glob, layer->path);
}

/* Adds nothing if some have been found already. */
static void find_where(const Model *model, bool (*test)(const Layer *, const char *),
                       const char *text, Counts *found)
{
    if (found->count)
        return;
    for (int i = 0; i < model->layer_count; i++)
        if (test(&model->layers[i], text))
            APPEND(found->items, found->count, i);
}

/* By id alone, or -1. */
static int find_id(const Model *model, const char *pattern)
{
    char *plain = unescaped(pattern);
    int layer = names_find(&model->ids, plain);
    free(plain);
    return layer >= 0 ? layer : names_find(&model->ids, pattern);
}

/* One end of a range. An id spares the search. */
static Counts find_end(const Model *model, const char *text, size_t length)
{
    char *pattern = trimmed(text, length);
    Counts found = length < strlen(text) || !find_mark(pattern, "..")
                       ? selection_find(model, pattern)
                       : (Counts){0};
    free(pattern);
    return found;
}

static void find_range(const Model *model, const char *pattern, Counts *found)
{
    const char *dots = find_mark(pattern, "..");
    if (found->count || !dots)
        return;
    Counts first = find_end(model, pattern, dots - pattern);
    Counts last = find_end(model, dots + 2, strlen(dots + 2));
    if (first.count && last.count)
        for (int i = first.items[0]; i <= last.items[last.count - 1]; i++)
            APPEND(found->items, found->count, i);
    free(first.items);
    free(last.items);
}

Counts selection_find(const Model *model, const char *pattern)
{
    Counts found = {0};
    int layer = find_id(model, pattern);
    if (layer >= 0)
        APPEND(found.items, found.count, layer);
    char *plain = unescaped(pattern);
    find_range(model, pattern, &found);
    find_where(model, is_called, plain, &found);
    find_where(model, lies_in, plain, &found);
    find_where(model, is_globbed, pattern, &found);
    free(plain);
    return found;
}

bool selection_require(const Model *model, const char *pattern, Counts *layers, Error *error)
{
    *layers = selection_find(model, pattern);
    return layers->count || fail_usage(error, "no layer is called '%.80s'", pattern);
}

bool selection_one(const Model *model, const char *pattern, int *layer, Error *error)
{
    Counts found;
    bool ok = selection_require(model, pattern, &found, error) &&
              (found.count == 1 ||
               fail_usage(error, "several layers are called '%.80s': use an id, such as %s",
                          pattern, model->layers[found.items[0]].id));
    *layer = ok ? found.items[0] : -1;
    free(found.items);
    return ok;
}

void selection_escape(Buffer *out, const char *id)
{
    for (const char *at = id; *at; at++) {
        bool ends_oddly = (at == id || !at[1]) && strchr(" \t.'\"", *at);
        if (strchr(",*?[]()\\", *at) || text_starts(at, "..") || ends_oddly)
            buffer_putc(out, '\\');
        buffer_putc(out, *at);
    }
}

char *selection_text(const Model *model, const int *layers, int count)
{
    Buffer text = {0};
    for (int i = 0, run; i < count; i += run) {
        for (run = 1; i + run < count && layers[i + run] == layers[i] + run;)
            run++;
        buffer_puts(&text, i ? "," : "");
        selection_escape(&text, model->layers[layers[i]].id);
        if (run < 3) {
            run = 1;
            continue;
        }
        buffer_puts(&text, "..");
        selection_escape(&text, model->layers[layers[i + run - 1]].id);
    }
    return buffer_take(&text);
}
