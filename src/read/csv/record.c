#include "read/csv/record.h"

#include "base/alloc.h"

#include <ctype.h>
#include <string.h>

/* From just after the opening quote to just after the closing one. */
static const char *read_quoted(Record *record, const char *at)
{
    for (;;) {
        size_t length = strcspn(at, "\"");
        buffer_add(&record->text, at, length);
        at += length;
        if (!*at) {
            record->unclosed = true;
            return at;
        }
        if (at[1] != '"')
            return at + 1;
        buffer_putc(&record->text, '"');
        at += 2;
    }
}

static void end_cell(Record *record, size_t start)
{
    Buffer *text = &record->text;
    while (text->length > start && isspace((unsigned char)text->data[text->length - 1]))
        text->length--;
    while (start < text->length && isspace((unsigned char)text->data[start]))
        start++;
    if (record->count == record->capacity) {
        record->capacity = 2 * record->capacity + 8;
        record->starts = alloc_resize(record->starts, record->capacity, sizeof *record->starts);
    }
    record->starts[record->count++] = start;
    if (start < text->length)
        record->filled = record->count;
    buffer_putc(text, '\0');
}

const char *record_read(Record *record, const char *at, char separator)
{
    const char ends[] = {separator, '\n', '\0'};
    buffer_clear(&record->text);
    record->count = record->filled = 0;
    record->unclosed = false;
    do {
        size_t start = record->text.length;
        at += strspn(at, " ");
        if (*at == '"')
            at = read_quoted(record, at + 1);
        size_t length = strcspn(at, ends);
        buffer_add(&record->text, at, length);
        end_cell(record, start);
        at += length;
    } while (*at && *at++ == separator);
    return at;
}

const char *record_cell(const Record *record, int index)
{
    return index >= 0 && index < record->count ? record->text.data + record->starts[index] : "";
}

void record_free(Record *record)
{
    buffer_free(&record->text);
    free(record->starts);
    *record = (Record){0};
}

bool cell_needs_guard(const char *text)
{
    char first = text[strspn(text, "'")];
    return first && strchr("=+-@", first);
}

const char *cell_unguarded(const char *cell)
{
    return cell + (*cell == '\'' && cell_needs_guard(cell));
}
