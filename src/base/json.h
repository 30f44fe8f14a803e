/* JSON as a tree, for files that fit in memory. Every getter accepts NULL. */
#ifndef STAGECUT_JSON_H
#define STAGECUT_JSON_H

#include "base/json_stream.h"

typedef struct Json {
    JsonType type;
    int count; /* of items */
    char *key; /* within an object */
    union {
        double number;
        char *string;
        struct Json *items;
    };
} Json;

/* Parses the array or object at `start`, which points into `text`. *end, if wanted, is where it
 * stopped. An error begins with `name` and the line within `text`. */
Json *json_parse(const char *name, const char *text, const char *start, const char **end,
                 Error *error);
void json_free(Json *json);

/* An object's member; NULL if it is absent or null. */
const Json *json_get(const Json *object, const char *key);
/* The number of items of an array or object, else 0. */
int json_count(const Json *json);
const Json *json_item(const Json *json, int index);
/* The member's value, or `otherwise` if it is absent or of another type. */
double json_number(const Json *object, const char *key, double otherwise);
const char *json_string(const Json *object, const char *key, const char *otherwise);
bool json_flag(const Json *object, const char *key, bool otherwise);

#endif
