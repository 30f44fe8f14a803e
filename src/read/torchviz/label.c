#include "read/torchviz/label.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

static const char RULE[] = "---"; /* between an operator's name and its attributes */

void label_tidy(char *label)
{
    for (char *at = label; (at = strchr(at, '\\')); at++)
        if (at[1] && strchr("nlr", at[1]))
            at[0] = at[1] = ' ';
}

TensorShape label_tensor_shape(const char *label)
{
    const char *open = strrchr(label, '('), *end = "";
    if (!open || strstr(label, RULE))
        return (TensorShape){0};
    TensorShape shape = shape_parse(open, &end);
    return *text_skip_space(end) ? (TensorShape){0} : shape;
}

char *label_tensor_name(const char *label)
{
    const char *open = strrchr(label, '(');
    char *name = text_trimmed(label, open ? (size_t)(open - label) : 0);
    if (text_equal(name, "None") || text_equal(name, "Variable"))
        *name = '\0';
    return name;
}

char *label_operator_name(const char *label)
{
    const char *rule = strstr(label, RULE);
    return text_trimmed(label, rule ? (size_t)(rule - label) : strlen(label));
}

static const char *value_of(const char *label, const char *key)
{
    for (const char *at = label; (at = strstr(at, key)); at++) {
        const char *after = text_skip_space(at + strlen(key));
        if (at > label && isspace((unsigned char)at[-1]) && *after == ':')
            return text_skip_space(after + 1);
    }
    return "";
}

TensorShape label_numbers(const char *label, const char *key)
{
    return shape_parse(value_of(label, key), NULL);
}

double label_number(const char *label, const char *key, int index, double otherwise)
{
    TensorShape numbers = label_numbers(label, key);
    return numbers.rank ? numbers.dims[index < numbers.rank ? index : 0] : otherwise;
}

bool label_has(const char *label, const char *key)
{
    return *value_of(label, key) != '\0';
}

bool label_is_true(const char *label, const char *key)
{
    return text_starts(value_of(label, key), "True");
}

Strings label_saved_keys(const char *label)
{
    Strings keys = {0};
    for (const char *at = label; (at = strchr(at, ':')); at++) {
        if (!text_starts(text_skip_space(at + 1), "[saved tensor]"))
            continue;
        const char *end = at, *start;
        while (end > label && end[-1] == ' ')
            end--;
        for (start = end; start > label && (isalnum((unsigned char)start[-1]) || start[-1] == '_');)
            start--;
        strings_add(&keys, "%.*s", (int)(end - start), start);
    }
    return keys;
}
