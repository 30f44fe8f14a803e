#include "launch/shell/traced.h"

#include "base/alloc.h"

#include <ctype.h>
#include <string.h>

void *pool_new(Pool *pool, size_t size)
{
    enum { OVERHEAD_BYTES = 48 };
    void *block = alloc_zeroed(1, size);
    APPEND(pool->blocks, pool->block_count, block);
    pool->work += size + OVERHEAD_BYTES;
    return block;
}

bool pool_spend(Pool *pool, size_t work)
{
    pool->work += work;
    return pool->work < (size_t)POOL_MAX_MB << 20;
}

void pool_free(Pool *pool)
{
    for (int i = 0; i < pool->block_count; i++)
        free(pool->blocks[i]);
    free(pool->blocks);
}

static bool make_room(Pool *pool, Traced *text, int more)
{
    if (text->length + more < text->capacity)
        return true;
    if (!pool_spend(pool, more))
        return false;
    int capacity = text->length + more + text->length / 2 + 8;
    Mark *marks = pool_new(pool, capacity * (sizeof(Mark) + 1));
    char *chars = (char *)(marks + capacity);
    if (text->length) {
        memcpy(marks, text->marks, text->length * sizeof *marks);
        memcpy(chars, text->chars, text->length);
    }
    *text = (Traced){chars, marks, text->length, capacity};
    return true;
}

void traced_put(Pool *pool, Traced *text, char c, Mark mark)
{
    traced_add(pool, text, (Traced){.chars = &c, .marks = &mark, .length = 1}, 0);
}

void traced_add(Pool *pool, Traced *text, Traced more, int flags)
{
    if (!make_room(pool, text, more.length))
        return;
    for (int i = 0; i < more.length; i++) {
        text->chars[text->length] = more.chars[i];
        text->marks[text->length] = more.marks[i];
        text->marks[text->length++].flags |= flags;
    }
}

Traced traced_of(Pool *pool, const char *string, int unknown)
{
    Traced text = {0};
    if (make_room(pool, &text, strlen(string)))
        for (; *string; string++)
            traced_put(pool, &text, *string, (Mark){.unknown = unknown});
    return text;
}

Traced traced_slice(Traced text, int start, int end)
{
    end = CLAMP(end, 0, text.length);
    start = MAX(start, 0);
    if (start >= end)
        return (Traced){0};
    return (Traced){
        .chars = text.chars + start, .marks = text.marks + start, .length = end - start};
}

Traced traced_from(Traced text, int start)
{
    return traced_slice(text, start, text.length);
}

Traced traced_trimmed(Traced text)
{
    int start = 0, end = text.length;
    while (start < end && isspace((unsigned char)text.chars[start]))
        start++;
    while (start < end && isspace((unsigned char)text.chars[end - 1]))
        end--;
    return traced_slice(text, start, end);
}

Traced traced_tainted(Pool *pool, Traced text, int unknown)
{
    Traced copy = {0};
    traced_add(pool, &copy, text, 0);
    for (int i = 0; i < copy.length; i++)
        if (!copy.marks[i].unknown)
            copy.marks[i].unknown = unknown;
    return copy;
}

const char *traced_string(Pool *pool, Traced text)
{
    if (!text.length || !pool_spend(pool, 0))
        return "";
    return memcpy(pool_new(pool, text.length + 1), text.chars, text.length);
}

bool traced_is(Traced text, const char *string)
{
    return (int)strlen(string) == text.length &&
           (!text.length || !memcmp(text.chars, string, text.length));
}

char traced_at(Traced text, int index)
{
    return index >= 0 && index < text.length ? text.chars[index] : '\0';
}

int traced_find(Traced text, char c)
{
    const char *found = text.length ? memchr(text.chars, c, text.length) : NULL;
    return found ? found - text.chars : -1;
}

int traced_unknown(Traced text)
{
    for (int i = 0; i < text.length; i++)
        if (text.marks[i].unknown)
            return text.marks[i].unknown;
    return 0;
}

bool traced_is_hole(Traced text)
{
    return text.length == 1 && text.chars[0] == HOLE && text.marks[0].unknown;
}

Span traced_span(Traced text)
{
    enum { MAX_QUOTING = 4 };
    Span span = {0};
    for (int i = 0; i < text.length; i++) {
        int origin = text.marks[i].origin;
        if (!origin && text.chars[i] == ' ')
            continue;
        if (!origin || (span.end && (origin <= span.end || origin > span.end + MAX_QUOTING)))
            return (Span){0};
        span = (Span){span.end ? span.start : origin - 1, origin};
    }
    return span;
}

void fields_add(Pool *pool, Fields *fields, Traced field)
{
    int count = fields->count;
    if (!(count & (count - 1))) {
        if (count && !pool_spend(pool, 0))
            return;
        Traced *items = pool_new(pool, MAX(2 * count, 1) * sizeof *items);
        fields->items = count ? memcpy(items, fields->items, count * sizeof *items) : items;
    }
    fields->items[fields->count++] = traced_from(field, 0);
}

Fields fields_from(Fields fields, int start)
{
    return start < fields.count ? (Fields){fields.items + start, fields.count - start}
                                : (Fields){0};
}

Traced fields_join(Pool *pool, Fields fields)
{
    Traced text = {0};
    for (int i = 0; i < fields.count; i++) {
        if (i)
            traced_put(pool, &text, ' ', (Mark){0});
        traced_add(pool, &text, fields.items[i], 0);
    }
    return text;
}

Traced array_of(Pool *pool, Fields items)
{
    Traced array = {0};
    for (int i = 0; i < items.count; i++) {
        traced_add(pool, &array, items.items[i], 0);
        traced_put(pool, &array, ' ', (Mark){.flags = MARK_BREAK});
    }
    return array;
}

Fields array_items(Pool *pool, Traced array)
{
    Fields items = {0};
    if (!pool_spend(pool, array.length))
        return items;
    int start = 0;
    for (int i = 0; i < array.length; i++)
        if (array.marks[i].flags & MARK_BREAK) {
            fields_add(pool, &items, traced_slice(array, start, i));
            start = i + 1;
        }
    if (start < array.length)
        fields_add(pool, &items, traced_from(array, start));
    return items;
}
