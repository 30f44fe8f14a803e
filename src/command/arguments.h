/* The words of a command's line. */
#ifndef STAGECUT_ARGUMENTS_H
#define STAGECUT_ARGUMENTS_H

/* Cuts the first word off *rest. Quotes keep a word with spaces together. The caller frees it. */
char *shell_word(const char **rest);
/* The argument without its quotes, if it is one quoted word. The caller frees it. */
char *shell_unquoted(const char *argument);
/* A file name: the whole argument, without quotes and with ~ expanded. The caller frees it. */
char *shell_path(const char *argument);

#endif
