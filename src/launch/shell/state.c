/* Faults, warnings and unknowns. */
#include "launch/shell/shell.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

#include <limits.h>

enum { MAX_WARNINGS = 20, MAX_NAME_BYTES = 60 };

void shell_fail(Script *shell, int origin, const char *fault)
{
    if (shell->fault)
        return;
    shell->fault = fault;
    shell->fault_origin = origin;
}

bool shell_alive(Script *shell)
{
    enum { STEP_BYTES = 16 };
    if (!pool_spend(&shell->pool, STEP_BYTES))
        shell_fail(shell, shell->origin, "its values and loops take more than 128 MB to work out");
    return !shell->fault;
}

bool shell_descend(Script *shell)
{
    if (++shell->depth > LAUNCH_MAX_DEPTH)
        shell_fail(shell, shell->origin, "nested deeper than 64 levels");
    return shell_alive(shell);
}

int shell_line(Script *shell, int origin)
{
    pool_spend(&shell->pool, origin / 8);
    return text_line_of(shell->source, shell->source + MAX(origin - 1, 0));
}

void shell_warn(Script *shell, int origin, const char *format, ...)
{
    if (shell->warnings.count >= MAX_WARNINGS)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *message = text_vformat(format, arguments);
    va_end(arguments);
    strings_add_once(&shell->warnings, "line %d: %s", shell_line(shell, origin), message);
    free(message);
}

int shell_unknown(Script *shell, const char *before, Traced name, const char *after)
{
    const char *shown = shell_show(shell, traced_slice(name, 0, 2 * MAX_NAME_BYTES)), *end = shown;
    while (*end && *end != '\n' && end - shown < MAX_NAME_BYTES)
        text_next(&end);
    char *text =
        text_format("%s%.*s%s%s", before, (int)(end - shown), shown, *end ? "..." : "", after);
    int index = names_find(&shell->unknown_names, text);
    if (index < 0 && shell->unknowns.count == USHRT_MAX) {
        shell_fail(shell, shell->origin, "more than 65535 unknown values");
        index = 0;
    } else if (index < 0) {
        index = shell->unknowns.count;
        strings_add(&shell->unknowns, "%s", text);
        names_add(&shell->unknown_names, shell->unknowns.items[index], index);
    }
    free(text);
    return index + 1;
}

Traced shell_hole(Script *shell, int unknown, int flags)
{
    Traced hole = {0};
    traced_put(&shell->pool, &hole, HOLE, (Mark){.unknown = unknown, .flags = flags});
    return hole;
}

Traced shell_number(Script *shell, long long number, int unknown)
{
    return unknown ? shell_hole(shell, unknown, 0)
                   : traced_of(&shell->pool, label_of("%lld", number).text, 0);
}

const char *shell_show(Script *shell, Traced text)
{
    if (traced_find(text, HOLE) < 0)
        return shell_string(shell, text);
    Traced shown = {0};
    for (int i = 0; i < text.length; i++) {
        Traced piece = traced_slice(text, i, i + 1);
        if (traced_is_hole(piece))
            piece = traced_of(&shell->pool, shell->unknowns.items[piece.marks->unknown - 1], 0);
        traced_add(&shell->pool, &shown, piece, 0);
    }
    return shell_string(shell, shown);
}

const char *shell_string(Script *shell, Traced text)
{
    return traced_string(&shell->pool, text);
}
