#include "read/config/keys.h"

#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Where a path leads. */
typedef struct {
    const Json *json;
    long subscript; /* the last one, or -1 */
    bool listed;    /* `json` is an item of a list */
} KeyPlace;

const Json *keys_member(const Json *object, const char *name)
{
    for (int i = json_count(object) - 1; i >= 0; i--)
        if (text_equal(json_item(object, i)->key, name))
            return json_item(object, i);
    return NULL;
}

/* A list that is too short repeats, as in a config that was lengthened by hand. An object may have
 * numbers for keys. Any other value holds for every subscript. */
static const Json *item_at(const Json *json, long index)
{
    if (json->type == JSON_ARRAY)
        return json->count && index >= 0 ? &json->items[index % json->count] : NULL;
    if (json->type != JSON_OBJECT)
        return json;
    for (int i = 0; i < json->count; i++) {
        const char *key = json->items[i].key;
        if (isdigit((unsigned char)*key) && strtol(key, NULL, 10) == index)
            return &json->items[i];
    }
    return NULL;
}

static KeyPlace follow(const Json *json, const char *path)
{
    KeyPlace place = {.json = json, .subscript = -1};
    while (*path && place.json && place.json->type != JSON_NULL) {
        int length = (int)strcspn(path + 1, ".[");
        if (*path == '[') {
            place.subscript = strtol(path + 1, NULL, 10);
            place.listed = place.json->type == JSON_ARRAY;
            place.json = item_at(place.json, place.subscript);
        } else {
            place =
                (KeyPlace){keys_member(place.json, label_of("%.*s", length, path + 1).text), -1};
        }
        path += 1 + length;
    }
    return place;
}

static bool has_word(const char *list, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = list; length && (at = strstr(at, word)); at++)
        if ((at == list || strchr(" ,", at[-1])) && strchr(" ,", at[length]))
            return true;
    return false;
}

static bool has_number(const Json *list, double number)
{
    if (list->type == JSON_STRING)
        return has_word(list->string, format_exact(number).text);
    for (int i = 0; i < json_count(list); i++)
        if (list->items[i].type == JSON_NUMBER && list->items[i].number == number)
            return true;
    return false;
}

/* A subscript picks one letter of a string. The family lists the words that a block may have, lest
 * a new kind of block be taken for an old one. */
static bool match_word(KeyScope scope, KeyPlace place, const RuleKey *key, double *value,
                       Error *error)
{
    if (place.json->type != JSON_STRING) {
        *value = false;
        return place.subscript < 0 || fail(error, "expected a word");
    }
    const char *word = place.json->string, *known = family_entry(scope.family, "words");
    char letter[2] = "";
    if (place.subscript >= 0 && !place.listed && *word) {
        letter[0] = word[place.subscript % strlen(word)];
        word = letter;
    }
    *value = has_word(key->words, word);
    return *value || place.subscript < 0 || has_word(known ? known : "", word) ||
           fail(error, "'%.40s' is not supported", word);
}

static bool read_number(const Json *json, double *value, Error *error)
{
    if (json->type == JSON_STRING && parse_number(json->string, value, NULL))
        return true;
    *value = json->type == JSON_NUMBER ? json->number : json->type == JSON_TRUE;
    return json->type == JSON_NUMBER || json->type == JSON_TRUE || json->type == JSON_FALSE ||
           fail(error, "expected a number, true or false");
}

static bool apply_test(KeyScope scope, KeyPlace place, const RuleKey *key, double *value,
                       Error *error)
{
    const Json *json = place.json;
    switch (key->test) {
    case KEY_COUNT:
        *value = json->type == JSON_STRING   ? (double)strlen(json->string)
                 : json->type == JSON_NUMBER ? 1
                                             : json_count(json);
        return true;
    case KEY_HAS:
        *value = has_number(json, key->number);
        return true;
    case KEY_IS:
        return match_word(scope, place, key, value, error);
    default:
        return read_number(json, value, error);
    }
}

static KeyAnswer default_answer(KeyScope scope, const char *path, const RuleKey *key)
{
    Label name = label_of("%.*s", (int)strcspn(path, "["), path);
    const char *usual = key->test == KEY_VALUE ? family_entry(scope.family, name.text) : NULL;
    return usual ? (KeyAnswer){strtod(usual, NULL), KEY_DEFAULTED} : (KeyAnswer){NAN, KEY_ABSENT};
}

KeyAnswer keys_answer(KeyScope scope, const char *path, const RuleKey *key, Error *error)
{
    KeyPlace place = follow(scope.object, path);
    if (!place.json)
        return default_answer(scope, path, key);
    if (place.json->type == JSON_NULL)
        return (KeyAnswer){NAN, KEY_NULL};
    double value;
    if (apply_test(scope, place, key, &value, error))
        return (KeyAnswer){value, KEY_GIVEN};
    error_prefix(error, "%s", path + 1);
    return (KeyAnswer){NAN, KEY_BAD};
}
