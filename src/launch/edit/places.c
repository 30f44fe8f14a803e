/* Lines of the text, and where a new option belongs. */
#include "launch/edit/editor.h"

#include "base/alloc.h"
#include "base/text.h"

#include <string.h>

enum { LAST_RESORT = 1000 };

Span point(int at)
{
    return (Span){at, at};
}

int line_start(const char *text, int at)
{
    while (at > 0 && text[at - 1] != '\n')
        at--;
    return MAX(at, 0);
}

int line_end(const char *text, int at)
{
    return at + strcspn(text + at, "\n");
}

int indentation(const char *text, int at)
{
    return strspn(text + line_start(text, at), " \t");
}

bool begins_line(const char *text, int at)
{
    return line_start(text, at) + indentation(text, at) == at;
}

/* Shared words count, and the first the most. */
static int kinship(const Strings *words, const char *name)
{
    Strings others = strings_split(name, "-_.");
    int score = 0;
    for (int i = 0; i < words->count; i++)
        if (strings_find(&others, words->items[i]) >= 0)
            score += launch_among(words->items[i], "use size num no enable") ? 1 : i ? 3 : 5;
    /* With no word in common, the degrees of parallelism are the plan's home. */
    score = 2 * score + (strstr(name, "parallel") != NULL);
    strings_free(&others);
    return score;
}

static bool is_child(const LaunchOption *option, const char *parent)
{
    if (!parent)
        return option->kind == OPTION_FLAG && option->style <= STYLE_OVERRIDE && !option->unknown;
    size_t length = strlen(parent);
    return option->style >= STYLE_BLOCK && text_starts(option->name, parent) &&
           (!length || option->name[length] == '.') && option->name[length] &&
           !strchr(option->name + length + 1, '.');
}

int find_relatives(const Editor *editor, const char *parent,
                   const LaunchOption *relatives[MAX_RELATIVES])
{
    Strings words = strings_split(edit_name(editor->edit), "-_.");
    int scores[MAX_RELATIVES], count = 0;
    for (int i = 0; i < editor->file.option_count; i++) {
        const LaunchOption *option = &editor->file.options[i];
        if (!option->name_at.end || !is_child(option, parent))
            continue;
        /* Run with other arguments, the script may not take that branch. */
        int score = kinship(&words, option->name) - (option->conditional ? LAST_RESORT : 0),
            at = count;
        while (at > 0 && scores[at - 1] <= score)
            at--;
        count = MIN(count + 1, MAX_RELATIVES);
        for (int moved = count - 1; moved > at; moved--) {
            scores[moved] = scores[moved - 1];
            relatives[moved] = relatives[moved - 1];
        }
        if (at < count) {
            scores[at] = score;
            relatives[at] = option;
        }
    }
    strings_free(&words);
    return count;
}
