/* Work that a lost connection, a signal or a crash would have taken is kept in the user's state
 * folder, and offered at the next start. */
#ifndef STAGECUT_RECOVERY_H
#define STAGECUT_RECOVERY_H

#include "tui/app.h"

/* Keeps the plan if it has unsaved changes. */
bool recovery_keep(Shell *shell, Error *error);
/* The same for terminal_open(), with a word on standard error. */
void recovery_after_crash(void *shell);
/* Asks about the newest plan that was kept, if there is one. */
void recovery_offer(App *app);
CommandFunction command_recover;

#endif
