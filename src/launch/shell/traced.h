/* Text in which each byte knows where the script has it, and what unknown it depends on. Both
 * survive variables, eval and here-documents. All of it lives in a pool, which is freed at once. */
#ifndef STAGECUT_SHELL_TRACED_H
#define STAGECUT_SHELL_TRACED_H

#include "launch/launch_file.h"

enum { POOL_MAX_MB = 128 };

typedef struct {
    void **blocks;
    int block_count;
    size_t work; /* bytes allocated or scanned */
} Pool;

/* Zeroed. */
void *pool_new(Pool *pool, size_t size);
/* Counts `work`, and tells whether the limit still holds. Past it, text no longer grows. */
bool pool_spend(Pool *pool, size_t work);
void pool_free(Pool *pool);

/* The byte that stands for a whole unknown value. */
enum { HOLE = '\1' };

enum {
    MARK_UNSET = 1, /* a hole for a variable that nobody set */
    MARK_BREAK = 2, /* the space that ends an item of an array */
    MARK_BARE = 32, /* came from a substitution outside quotes */
                    /* Only while a word is expanded: */
    MARK_QUOTED = 4,
    MARK_SPLITS = 8,
    MARK_NOTHING = 16, /* keeps an empty pair of quotes as a word */
};

typedef struct {
    int origin;             /* 1 + its offset in the script, or 0 */
    unsigned short unknown; /* 1 + an index into the shell's unknowns, or 0 */
    unsigned char flags;
} Mark;

/* Starts as {0}. `chars` has no final NUL unless the text was built by adding. */
typedef struct {
    char *chars;
    Mark *marks;
    int length, capacity;
} Traced;

typedef struct {
    Traced *items;
    int count;
} Fields;

void traced_put(Pool *pool, Traced *text, char c, Mark mark);
/* Adds `flags` to each byte's own. */
void traced_add(Pool *pool, Traced *text, Traced more, int flags);
Traced traced_of(Pool *pool, const char *string, int unknown);
Traced traced_slice(Traced text, int start, int end);
Traced traced_from(Traced text, int start);
Traced traced_trimmed(Traced text);
/* A copy whose bytes depend on `unknown`, unless they have one already. */
Traced traced_tainted(Pool *pool, Traced text, int unknown);
const char *traced_string(Pool *pool, Traced text);

bool traced_is(Traced text, const char *string);
/* The byte, or NUL outside the text. */
char traced_at(Traced text, int index);
/* The index of the first `c`, or -1. */
int traced_find(Traced text, char c);
/* The first unknown, or 0. */
int traced_unknown(Traced text);
bool traced_is_hole(Traced text);
/* Where the script has these bytes side by side, but for quoting. */
Span traced_span(Traced text);

void fields_add(Pool *pool, Fields *fields, Traced field);
Fields fields_from(Fields fields, int start);
Traced fields_join(Pool *pool, Fields fields);
/* An array is one text, with a break after each item; a text without breaks is one item. */
Traced array_of(Pool *pool, Fields items);
Fields array_items(Pool *pool, Traced array);

#endif
