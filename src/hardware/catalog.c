#include "hardware/catalog.h"

#include "base/alloc.h"
#include "base/data.h"
#include "base/ini_file.h"
#include "base/text.h"
#include "base/units.h"

#include <string.h>

bool parse_positive(const char *text, double *number, Error *error)
{
    return parse_number(text, number, error) &&
           (*number >= 1e-6 || fail(error, "'%.40s' must be above 0", text));
}

bool parse_share(const char *text, double *share, Error *error)
{
    return parse_positive(text, share, error) &&
           (*share <= 1 || fail(error, "'%.40s' must be at most 1", text));
}

static const Figure *find_figure(const Figure *figure, const char *key)
{
    while (figure->key && !text_equal(figure->key, key))
        figure++;
    return figure->key ? figure : NULL;
}

double *figure_in(const Figure *figures, void *record, const char *key)
{
    const Figure *figure = find_figure(figures, key);
    return figure ? (double *)((char *)record + figure->offset) : NULL;
}

bool figure_set(const Figure *figures, void *record, const char *key, const char *value,
                const char *other_keys, Error *error)
{
    const Figure *figure = find_figure(figures, key);
    if (figure)
        return figure->parse(value, figure_in(figure, record, key), error) ||
               fail_at(error, "%s", key);
    Strings keys = strings_split(other_keys, ",");
    for (figure = figures; figure->key; figure++)
        strings_add(&keys, "%s", figure->key);
    text_unknown(error, STATUS_BAD_INPUT, "key", key, &keys);
    strings_free(&keys);
    return false;
}

void catalog_names(const char *file, Strings *names)
{
    for (const char *at = strstr(data_find("", file), "\n["); at; at = strstr(at + 1, "\n["))
        if (!text_starts(at, "\n[defaults]"))
            strings_add(names, "%.*s", (int)strcspn(at + 2, "]"), at + 2);
}

/* The files are compiled in, and the tests check that they parse. */
static void read_section(const char *file, const char *name, IniHandler *handler, void *context)
{
    char *heading = text_format("\n[%s]\n", name);
    const char *start = strstr(data_find("", file), heading),
               *end = start ? strstr(start + 1, "\n[") : NULL;
    free(heading);
    if (!start)
        return;
    char *section = text_slice(start, end ? (size_t)(end - start) : strlen(start));
    ini_file_parse(file, section, handler, context, NULL);
    free(section);
}

typedef struct {
    const char *key;
    char *value;
} Wanted;

static bool take_wanted(void *context, const char *section, const char *key, const char *value,
                        Error *error)
{
    Wanted *wanted = context;
    if (text_equal(key, wanted->key))
        text_replace(&wanted->value, value);
    return true;
}

char *catalog_value(const char *file, const char *name, const char *key)
{
    Wanted wanted = {.key = key};
    read_section(file, name, take_wanted, &wanted);
    return wanted.value;
}

typedef struct {
    const Figure *figures;
    void *record;
} Filling;

static bool take_figure(void *context, const char *section, const char *key, const char *value,
                        Error *error)
{
    Filling *filling = context;
    return !key || !find_figure(filling->figures, key) ||
           figure_set(filling->figures, filling->record, key, value, "", error);
}

void catalog_read(const char *file, const char *name, bool fitted, const Figure *figures,
                  void *record)
{
    Filling filling = {figures, record};
    char *like = catalog_value(file, name, "like");
    if (like)
        catalog_read(file, like, fitted, figures, record);
    else
        read_section(file, "defaults", take_figure, &filling);
    free(like);
    read_section(file, name, take_figure, &filling);
    if (!fitted)
        return;
    read_section("fitted", label_of("%s" SERVING_SECTION, name).text, take_figure, &filling);
    read_section("fitted", name, take_figure, &filling);
}

bool catalog_is_fitted(const char *name, bool serving)
{
    return strstr(data_find("", "fitted"),
                  label_of("\n[%s%s]\n", name, serving ? SERVING_SECTION : "").text);
}
