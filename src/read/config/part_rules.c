#include "read/config/part_rules.h"

#include "base/alloc.h"
#include "base/text.h"
#include "parts/builder.h"

#include <string.h>

static const char NAME_LETTERS[] = "abcdefghijklmnopqrstuvwxyz0123456789_";

/* Up to the first comma or closing bracket that is not within brackets. */
static size_t item_length(const char *text)
{
    size_t length = 0;
    for (int depth = 0; text[length] && (depth || !strchr(",)", text[length])); length++)
        depth += (text[length] == '(') - (text[length] == ')');
    return length;
}

/* One without a name gives the next of the part's own dimensions. */
static bool read_argument(PartRule *rule, const char *text, int *next, Error *error)
{
    int name_length = (int)strspn(text, NAME_LETTERS), d = (*next)++;
    const char *after = text_skip_space(text + name_length);
    if (name_length && *after == '=') {
        d = part_type_dimension(rule->type, label_of("%.*s", name_length, text).text);
        if (d < 0)
            return fail(error, "it has no dimension '%.*s'", name_length, text);
        text = after + 1;
    } else if (d >= rule->type->dimension_count) {
        return fail(error, "it has fewer dimensions");
    }
    text_replace(&rule->rules[d], text);
    return true;
}

static bool read_arguments(PartRule *rule, const char **rest, Error *error)
{
    bool ok = true;
    for (int next = OWN_DIMENSIONS; ok && **rest && **rest != ')';) {
        size_t length = item_length(++*rest);
        char *argument = text_trimmed(*rest, length);
        ok = read_argument(rule, argument, &next, error);
        free(argument);
        *rest += length;
    }
    if (!ok || (**rest != ')' && !fail(error, "expected ')'")))
        return false;
    ++*rest;
    return true;
}

static bool read_part(PartRule *rule, const char **rest, Error *error)
{
    int length = (int)strspn(*rest, NAME_LETTERS);
    Label name = label_of("%.*s", length, *rest);
    rule->type = part_type_find(name.text);
    if (!rule->type) {
        Strings names = {0};
        part_type_names(&names);
        text_unknown(error, STATUS_BAD_INPUT, "part", length ? name.text : *rest, &names);
        strings_free(&names);
        return false;
    }
    *rest = text_skip_space(*rest + length);
    if (**rest == '(' && !read_arguments(rule, rest, error))
        return fail_at(error, "%s", name.text);
    *rest = text_skip_space(*rest);
    if (text_starts(*rest, "if ")) {
        *rest += strlen("if ");
        rule->condition = text_slice(*rest, item_length(*rest));
        *rest += strlen(rule->condition);
    }
    return !**rest || **rest == ',' || fail(error, "expected ',' or 'if' before '%.20s'", *rest);
}

bool part_rules_parse(const char *list, PartRules *rules, Error *error)
{
    for (const char *rest = list ? list : ""; *(rest += strspn(rest, ", \t"));) {
        APPEND(rules->items, rules->count, (PartRule){0});
        if (!read_part(&rules->items[rules->count - 1], &rest, error))
            return false;
    }
    return true;
}

void part_list_add(PartList *parts, Part part, Dimensions *dimensions)
{
    if (parts->count < MAX_PARTS)
        parts->items[parts->count++] = part;
    else if (!dimensions->failed)
        dimensions->failed = !fail(dimensions->error, "family %s: a layer has more than %d parts",
                                   dimensions->own.family->name, MAX_PARTS);
}

static Part make_part(const PartRule *rule, Dimensions *dimensions)
{
    Part part = {.type = rule->type};
    for (int d = 0; d < part.type->dimension_count; d++) {
        const Dimension *dimension = &part.type->dimensions[d];
        part.dimensions[d] = rule->rules[d]
                                 ? dimensions_apply(dimensions, dimension, rule->rules[d])
                                 : dimensions_get(dimensions, dimension->name);
    }
    if (!dimensions->failed && part.type->check)
        dimensions->failed = !part.type->check(part.dimensions, dimensions->error);
    return part;
}

void part_rules_apply(const PartRules *rules, Dimensions *dimensions, PartList *parts)
{
    for (int p = 0; p < rules->count; p++) {
        const PartRule *rule = &rules->items[p];
        if (!rule->condition || dimensions_hold(dimensions, rule->condition))
            part_list_add(parts, make_part(rule, dimensions), dimensions);
    }
}

void part_rules_free(PartRules *rules)
{
    for (int p = 0; p < rules->count; p++) {
        PartRule *rule = &rules->items[p];
        free(rule->condition);
        for (int d = 0; d < MAX_DIMENSIONS; d++)
            free(rule->rules[d]);
    }
    free(rules->items);
}
