#include "command/arguments.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

char *shell_word(const char **rest)
{
    const char *start = text_skip_space(*rest);
    const char *closing = *start == '"' || *start == '\'' ? strchr(start + 1, *start) : NULL;
    const char *end = closing ? closing + 1 : start + strcspn(start, " \t");
    *rest = text_skip_space(end);
    return closing ? text_slice(start + 1, closing - start - 1) : text_slice(start, end - start);
}

char *shell_unquoted(const char *argument)
{
    const char *rest = argument;
    char *word = shell_word(&rest);
    if (*rest)
        text_replace(&word, argument);
    return word;
}

char *shell_path(const char *argument)
{
    char *word = shell_unquoted(argument), *path = file_expand_home(word);
    free(word);
    return path;
}
