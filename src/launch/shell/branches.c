/* Merges what the branches of an unknown condition leave in the variables. The words that all
 * branches agree on stay known, so that one doubtful flag does not cast doubt on a whole list. */
#include "launch/shell/shell.h"

#include "base/alloc.h"

#include <string.h>

static bool same_byte(Traced a, int i, Traced b, int j)
{
    return a.chars[i] == b.chars[j] && a.marks[i].unknown == b.marks[j].unknown;
}

static bool is_gap(Traced text, int index)
{
    return strchr(" \t\n", traced_at(text, index));
}

static int common_start(Traced a, Traced b)
{
    int length = 0;
    while (length < MIN(a.length, b.length) && same_byte(a, length, b, length))
        length++;
    while (!is_gap(a, length - 1) && !(is_gap(a, length) && is_gap(b, length)))
        length--;
    return length;
}

static int common_end(Traced a, Traced b)
{
    int length = 0;
    while (length < MIN(a.length, b.length) &&
           same_byte(a, a.length - 1 - length, b, b.length - 1 - length))
        length++;
    while (length && !is_gap(a, a.length - length))
        length--;
    return length;
}

static bool is_array(Traced value)
{
    return value.marks && value.marks[value.length - 1].flags & MARK_BREAK;
}

static bool begins_with_flag(Traced text)
{
    return job_is_flag(traced_trimmed(text));
}

static Traced merge_values(Script *shell, Traced a, Traced b, int unknown)
{
    Pool *pool = &shell->pool;
    if ((a.chars == b.chars && a.length == b.length) || !pool_spend(pool, a.length))
        return a;
    int start = common_start(a, b), end = common_end(traced_from(a, start), traced_from(b, start));
    Traced only_a = traced_slice(a, start, a.length - end);
    Traced only_b = traced_slice(b, start, b.length - end);
    Traced merged = traced_slice(a, 0, start);
    traced_add(pool, &merged, traced_tainted(pool, only_a, unknown), 0);
    if (!only_a.length || (begins_with_flag(only_a) && begins_with_flag(only_b))) {
        if (only_a.length && !is_gap(only_a, only_a.length - 1))
            traced_put(pool, &merged, ' ', (Mark){.flags = is_array(a) ? MARK_BREAK : 0});
        traced_add(pool, &merged, traced_tainted(pool, only_b, unknown), 0);
    }
    traced_add(pool, &merged, traced_from(a, a.length - end), 0);
    return traced_from(merged, 0);
}

static void merge_into_scope(Script *shell, Scope other, int unknown)
{
    for (int i = 0; i < shell->scope.count; i++) {
        ShellVariable *variable = &shell->scope.items[i];
        ShellVariable earlier = i < other.count ? other.items[i] : (ShellVariable){0};
        if (variable->name[0] == '>')
            continue;
        variable->value = merge_values(shell, earlier.value, variable->value, unknown);
        variable->set |= earlier.set;
        variable->exported |= earlier.exported;
        variable->keyed |= earlier.keyed;
        if (earlier.function)
            variable->function = earlier.function;
        if (earlier.written_name.length)
            variable->written_name = earlier.written_name;
    }
}

Branches branches_open(Script *shell, int unknown)
{
    shell->unsure++;
    return (Branches){.before = scope_save(shell), .unknown = unknown};
}

void branches_next(Script *shell, Branches *branches)
{
    if (shell->flow != FLOW_EXIT && shell_alive(shell)) {
        if (branches->any)
            merge_into_scope(shell, branches->merged, branches->unknown);
        branches->merged = scope_save(shell);
        branches->any = true;
    }
    shell->doubtful_leaps += shell->flow > FLOW_CONTINUE;
    shell->flow = FLOW_ON;
    scope_restore(shell, branches->before);
}

void branches_close(Script *shell, Branches *branches)
{
    shell->unsure--;
    if (branches->any)
        scope_restore(shell, branches->merged);
}
