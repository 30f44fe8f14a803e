/* The explorer. */
#ifndef STAGECUT_TUI_H
#define STAGECUT_TUI_H

#include "command/shell.h"

/* Runs the `startup` file (if not NULL), `commands` and then the explorer, on a shell whose model
 * is open, until the user leaves or a signal ends it. *signal_number is then that signal, or 0. */
bool tui_run(Shell *shell, const char *startup, const Strings *commands, int *signal_number,
             Error *error);

#endif
