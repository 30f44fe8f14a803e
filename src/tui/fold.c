#include "tui/fold.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST_BLOCK = 160 };

static const Layer *layer_at(const Model *model, const Plan *plan, int position)
{
    return &model->layers[plan->order[position]];
}

/* The length of the part of a path that names its group. */
static int prefix_bytes(const char *path, int level)
{
    int end = 0, parent = 0;
    for (int depth = 1;; depth++, parent = end++) {
        int length = (int)strcspn(path + end, ".");
        bool numbered = length && (int)strspn(path + end, "0123456789") == length;
        end += length;
        if (depth == level || (level < 0 && numbered))
            return end;
        if (!path[end])
            return level < 0 && parent ? parent : end;
    }
}

/* Work between modules has no path, and joins the module before it. */
static Folds group_by_path(const Model *model, const Plan *plan, int level)
{
    Folds groups = {0};
    const char *open = NULL;
    for (int i = 0; i < plan->layer_count; i++) {
        const char *path = layer_at(model, plan, i)->path;
        int bytes = path ? prefix_bytes(path, level) : 0;
        Fold *last = groups.count ? &groups.items[groups.count - 1] : NULL;
        if (open && (!path || (bytes == last->path_bytes && strncmp(path, open, bytes) == 0))) {
            last->end++;
            continue;
        }
        open = path;
        APPEND(groups.items, groups.count,
               (Fold){.first = i, .end = i + 1, .repeats = 1, .path_bytes = bytes});
    }
    return groups;
}

/* What a group is made of: its layers' names without numbers or arguments. */
static unsigned kind_of(const Model *model, const Plan *plan, int first, int end)
{
    unsigned hash = 0;
    for (int i = first; i < end; i++)
        for (const char *c = layer_at(model, plan, i)->name; *c && *c != '('; c++)
            hash = isalpha((unsigned char)*c) ? hash * 31 + *c : hash;
    return hash;
}

/* The period whose repeats cover the most from `start` on; *times is 1 if nothing repeats. */
static int best_period(const unsigned *kinds, int start, int count, int longest, int *times)
{
    int best = 1;
    *times = 1;
    for (int period = 1; period <= longest && start + 2 * period <= count; period++) {
        int same = 0;
        while (start + period + same < count && kinds[start + same] == kinds[start + period + same])
            same++;
        if (same >= period && (same / period + 1) * period > best * *times) {
            best = period;
            *times = same / period + 1;
        }
        if (start + period + same == count && same >= period)
            break;
    }
    return best;
}

/* Joins `parts` into the blocks that repeat or, if `whole`, into the runs of those. */
static Folds join_repeats(const Model *model, const Plan *plan, Folds parts, int longest,
                          bool whole)
{
    unsigned *kinds = NEW(unsigned, parts.count);
    for (int i = 0; i < parts.count; i++)
        kinds[i] = kind_of(model, plan, parts.items[i].first, parts.items[i].end);
    Folds groups = {0};
    for (int i = 0; i < parts.count;) {
        int times, period = best_period(kinds, i, parts.count, longest, &times);
        int span = whole ? period * times : period;
        for (int end = i + period * times; i < end; i += span) {
            Fold group = parts.items[i];
            group.end = parts.items[i + span - 1].end;
            group.repeats = whole ? times : 1;
            APPEND(groups.items, groups.count, group);
        }
    }
    free(kinds);
    free(parts.items);
    return groups;
}

Folds fold_build(const Model *model, const Plan *plan, int level)
{
    int dotted = 0;
    for (int i = 0; i < model->layer_count; i++)
        dotted += model->layers[i].path && strchr(model->layers[i].path, '.');
    Folds groups = {0};
    if (level != FOLD_OFF && 4 * dotted > model->layer_count) {
        groups = group_by_path(model, plan, level);
        return level == FOLD_REPEATS ? join_repeats(model, plan, groups, 4, true) : groups;
    }
    for (int i = 0; i < plan->layer_count; i++)
        APPEND(groups.items, groups.count, (Fold){i, i + 1, 1});
    return level == FOLD_OFF
               ? groups
               : join_repeats(model, plan, groups, LONGEST_BLOCK, level == FOLD_REPEATS);
}

char *fold_name(const Model *model, const Plan *plan, const Fold *group)
{
    const Layer *first = layer_at(model, plan, group->first);
    const char *last = layer_at(model, plan, group->end - 1)->name;
    Buffer name = {0};
    if (group->repeats > 1)
        buffer_printf(&name, "%d× ", group->repeats);
    if (group->path_bytes)
        buffer_add(&name, first->path, group->path_bytes);
    else
        buffer_printf(&name, "%.*s…%.*s", (int)strcspn(first->name, "("), first->name,
                      (int)strcspn(last, "("), last);
    return buffer_take(&name);
}
