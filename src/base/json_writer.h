/* Writes JSON for people and programs alike: the outer two levels get a line per item. The output
 * is ASCII, so no name can carry a control code through it. `key` is NULL within an array. */
#ifndef STAGECUT_JSON_WRITER_H
#define STAGECUT_JSON_WRITER_H

#include "base/buffer.h"
#include "base/string_list.h"
#include "base/units.h"

typedef struct {
    double value;
    Label digits;
} RecentNumber;

typedef struct {
    Buffer *out;
    int depth;
    bool has_items;
    RecentNumber recent[61]; /* a prime, to spread their bits */
} JsonWriter;

void json_open_object(JsonWriter *writer, const char *key);
void json_close_object(JsonWriter *writer);
void json_open_array(JsonWriter *writer, const char *key);
void json_close_array(JsonWriter *writer);
/* A NULL string, and a number that is not finite, are written as null. */
void json_put_string(JsonWriter *writer, const char *key, const char *value);
void json_put_number(JsonWriter *writer, const char *key, double value);
void json_put_flag(JsonWriter *writer, const char *key, bool value);
void json_put_strings(JsonWriter *writer, const char *key, const Strings *values);

#endif
