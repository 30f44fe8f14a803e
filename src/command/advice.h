/* What is sought beside the plan, once for each change, and only when it is to be shown. */
#ifndef STAGECUT_ADVICE_H
#define STAGECUT_ADVICE_H

#include "command/shell.h"

/* If the plan does not fit, looks for remedies, which shell_study() then has. */
void shell_find_remedies(Shell *shell);
/* Likewise for the best pipeline, if the optimizer has chosen none. */
void shell_find_pipeline(Shell *shell);
/* And for the changes to an imported job, which `adopt` then takes from. */
void shell_find_changes(Shell *shell);
/* After work was stopped: what was found is not whole, and is to be sought again. */
void shell_forget_advice(Shell *shell);
/* What does not fit, by how much, and the cheapest remedy. The caller frees it. */
char *shell_misfit(Shell *shell);

#endif
