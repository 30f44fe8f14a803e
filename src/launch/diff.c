#include "launch/diff.h"

#include "base/alloc.h"

#include <string.h>

/* After a difference, equal lines are looked for only so far; a longer change is still shown
 * rightly, if not in the fewest lines. */
enum { CONTEXT = 3, REACH = 64 };

typedef struct {
    const char *text;
    int length; /* with its line end */
} Line;

typedef struct {
    Line *items;
    int count;
} Lines;

/* Lines [old_start, old_end) become [new_start, new_end). */
typedef struct {
    int old_start, old_end, new_start, new_end;
} Change;

static Lines lines_of(const char *text)
{
    Lines lines = {0};
    for (int length; *text; text += length) {
        length = strcspn(text, "\n");
        length += text[length] == '\n';
        APPEND(lines.items, lines.count, (Line){text, length});
    }
    return lines;
}

static bool meet(Lines old, int i, Lines new, int j)
{
    return old.items &&
           new.items &&i < old.count &&j < new.count &&old.items[i].length == new.items[j].length &&
           !memcmp(old.items[i].text, new.items[j].text, old.items[i].length);
}

/* The first change of a longest common subsequence of the lines within reach. */
static Change change_at(Lines old, int i, Lines new, int j)
{
    int rows = MIN(REACH, old.count - i), columns = MIN(REACH, new.count - j);
    unsigned char common[REACH + 1][REACH + 1] = {{0}};
    for (int r = rows - 1; r >= 0; r--)
        for (int c = columns - 1; c >= 0; c--)
            common[r][c] = meet(old, i + r, new, j + c) ? common[r + 1][c + 1] + 1
                                                        : MAX(common[r + 1][c], common[r][c + 1]);
    int r = 0, c = 0;
    while ((r < rows || c < columns) && !(r < rows && c < columns && meet(old, i + r, new, j + c)))
        if (c == columns || (r < rows && common[r + 1][c] >= common[r][c + 1]))
            r++;
        else
            c++;
    return (Change){i, i + r, j, j + c};
}

static void put_lines(Buffer *out, char sign, Lines lines, int start, int end)
{
    for (int i = start; i < end && i < lines.count; i++) {
        buffer_putc(out, sign);
        buffer_add(out, lines.items[i].text, lines.items[i].length);
        if (lines.items[i].text[lines.items[i].length - 1] != '\n')
            buffer_puts(out, "\n\\ No newline at end of file\n");
    }
}

static void put_hunk(Buffer *out, Lines old, Lines new, const Change *first, const Change *last)
{
    int before = MIN(CONTEXT, first->old_start), after = MIN(CONTEXT, old.count - last->old_end);
    int old_start = first->old_start - before, old_count = last->old_end + after - old_start;
    int new_start = first->new_start - before, new_count = last->new_end + after - new_start;
    buffer_printf(out, "@@ -%d,%d +%d,%d @@\n", old_start + (old_count > 0), old_count,
                  new_start + (new_count > 0), new_count);
    for (const Change *change = first; change <= last; old_start = change++->old_end) {
        put_lines(out, ' ', old, old_start, change->old_start);
        put_lines(out, '-', old, change->old_start, change->old_end);
        put_lines(out, '+', new, change->new_start, change->new_end);
    }
    put_lines(out, ' ', old, last->old_end, last->old_end + after);
}

void launch_diff(const char *before, const char *after, Buffer *out)
{
    Lines old = lines_of(before), new = lines_of(after);
    Change *changes = NULL;
    int count = 0;
    for (int i = 0, j = 0; i < old.count || j < new.count;) {
        Change change = {.old_end = i + 1, .new_end = j + 1};
        if (!meet(old, i, new, j)) {
            change = change_at(old, i, new, j);
            APPEND(changes, count, change);
        }
        i = change.old_end;
        j = change.new_end;
    }
    for (int first = 0, last = 0; last < count; last++)
        if (last + 1 == count ||
            changes[last + 1].old_start - changes[last].old_end > 2 * CONTEXT) {
            put_hunk(out, old, new, &changes[first], &changes[last]);
            first = last + 1;
        }
    free(changes);
    free(old.items);
    free(new.items);
}
