#include "launch/interpolate.h"

#include "base/alloc.h"
#include "base/names.h"
#include "base/text.h"
#include "base/units.h"

#include <math.h>
#include <string.h>

enum { MAX_WORK_MB = 32 };

typedef struct {
    LaunchFile *file;
    const Strings *variables;
    Names names;
    enum { FRESH, BUSY, DONE } * states;
    int depth;
    size_t work;
} Resolver;

static void resolve_option(Resolver *resolver, int index);

static bool alive(const Resolver *resolver)
{
    return resolver->work < MAX_WORK_MB << 20;
}

static const char *given(const Resolver *resolver, const char *name)
{
    for (int i = resolver->variables->count - 1; i >= 0; i--) {
        const char *pair = resolver->variables->items[i];
        if (text_starts(pair, name) && pair[strlen(name)] == '=')
            return pair + strlen(name) + 1;
    }
    return NULL;
}

/* Each leading dot goes up a level from the option itself. */
static char *full_name(const char *own, const char *reference)
{
    size_t dots = strspn(reference, "."), length = dots ? strlen(own) : 0;
    for (size_t i = 0; i < dots; i++)
        while (length && own[--length] != '.')
            continue;
    return text_format("%.*s%s%s", (int)length, own, length ? "." : "", reference + dots);
}

static char *look_up(Resolver *resolver, LaunchOption *option, const char *reference)
{
    char *name = full_name(option->name, reference);
    int index = names_find(&resolver->names, name);
    free(name);
    if (index < 0)
        return text_copy(given(resolver, reference));
    resolve_option(resolver, index);
    const LaunchOption *target = &resolver->file->options[index];
    if (resolver->states[index] != DONE || target->kind != OPTION_FLAG)
        return NULL;
    if (target->unknown && !option->unknown)
        option->unknown = text_copy(target->unknown);
    return text_copy(target->value ? target->value : "null");
}

static char *calculate(const char *function, const Strings *arguments)
{
    double a, b;
    if (arguments->count != 2 || !parse_number(arguments->items[0], &a, NULL) ||
        !parse_number(arguments->items[1], &b, NULL))
        return NULL;
    double result = launch_among(function, "multiply mul")                     ? a * b
                    : launch_among(function, "sum add")                        ? a + b
                    : launch_among(function, "subtract sub")                   ? a - b
                    : launch_among(function, "int_div divide_floor floor_div") ? floor(a / b)
                    : launch_among(function, "divide_ceil ceil_div")           ? ceil(a / b)
                                                                               : NAN;
    return isfinite(result) ? text_format("%.15g", result) : NULL;
}

/* The value of ${inside}, whose own interpolations are done; NULL if it is not known. */
static char *evaluate(Resolver *resolver, LaunchOption *option, char *inside)
{
    char *colon = strchr(inside, ':'), *result;
    if (!colon)
        return look_up(resolver, option, inside);
    *colon = '\0';
    Strings arguments = strings_split(colon + 1, ",");
    resolver->work += 32 * arguments.count;
    if (launch_among(inside, "oc.env env") && arguments.count) {
        const char *value = given(resolver, arguments.items[0]);
        result = text_copy(value || arguments.count < 2 ? value : arguments.items[1]);
        if (!result && !option->unknown)
            option->unknown = text_format("$%s", arguments.items[0]);
    } else if (colon[1] == '-') {
        result = text_copy(given(resolver, inside) ? given(resolver, inside) : colon + 2);
    } else if (text_equal(inside, "oc.decode")) {
        result = text_copy(colon + 1);
    } else {
        result = calculate(inside, &arguments);
    }
    strings_free(&arguments);
    return result;
}

/* Up to the end or, if `nested`, to a closing brace, where it returns. */
static const char *expand(Resolver *resolver, LaunchOption *option, const char *at, bool nested,
                          Buffer *out)
{
    resolver->depth++;
    while (*at && !(nested && *at == '}') && alive(resolver)) {
        if (!text_starts(at, "${") || resolver->depth > LAUNCH_MAX_DEPTH) {
            if (*at == '$' && at[1] == '{' && !option->unknown)
                option->unknown = text_copy("${...}");
            buffer_putc(out, *at++);
            continue;
        }
        Buffer inside = {0};
        const char *end = expand(resolver, option, at + 2, true, &inside);
        end += *end == '}';
        char *reference = text_trimmed(buffer_text(&inside), inside.length);
        char *value = evaluate(resolver, option, reference);
        if (!value)
            value = text_slice(at, end - at);
        if (text_starts(value, "${") && !option->unknown)
            option->unknown = text_copy(value);
        buffer_puts(out, value);
        resolver->work += 64 + inside.length + strlen(value);
        free(value);
        free(reference);
        buffer_free(&inside);
        at = end;
    }
    resolver->depth--;
    return at;
}

static void resolve_option(Resolver *resolver, int index)
{
    LaunchOption *option = &resolver->file->options[index];
    if (resolver->states[index] != FRESH)
        return;
    resolver->states[index] = BUSY;
    if (text_equal(option->value, "???"))
        option->unknown = text_copy("???");
    if (option->value && strstr(option->value, "${")) {
        Buffer value = {0};
        expand(resolver, option, option->value, false, &value);
        text_replace(&option->value, text_equal(value.data, "null") ? NULL : buffer_text(&value));
        option->follows = true;
        buffer_free(&value);
    }
    resolver->states[index] = DONE;
}

bool interpolate(LaunchFile *file, const Strings *variables, Error *error)
{
    Resolver resolver = {.file = file, .variables = variables};
    resolver.states = alloc_zeroed(file->option_count, sizeof *resolver.states);
    for (int i = file->option_count - 1; i >= 0; i--)
        names_add(&resolver.names, file->options[i].name, i);
    for (int i = 0; i < file->option_count && alive(&resolver); i++)
        resolve_option(&resolver, i);
    names_free(&resolver.names);
    free(resolver.states);
    file->work += resolver.work;
    return alive(&resolver) || fail(error, "its ${...} make more than %d MB", MAX_WORK_MB);
}
