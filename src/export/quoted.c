#include "export/quoted.h"

#include <string.h>

void put_quoted(Buffer *out, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.,/=:+-";
    const char *quote = !*word || word[strspn(word, plain)] ? "'" : "";
    buffer_puts(out, quote);
    for (; *word; word++)
        buffer_add(out, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    buffer_puts(out, quote);
}
