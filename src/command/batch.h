/* What the command line asks for, carried out without a screen. */
#ifndef STAGECUT_BATCH_H
#define STAGECUT_BATCH_H

#include "command/options.h"
#include "command/shell.h"

/* Opens the file, or what is piped in, or else an example. */
bool batch_open(Options *options, Shell *shell, Error *error);
/* Those of -c, with --optimize, --balance or --search after the leading ones that prepare for it.
 */
Strings batch_commands(const Options *options, const Shell *shell);
/* Runs them and adds the output to `out`, or writes it to the file of -o. */
bool batch_run(const Options *options, Shell *shell, Buffer *out, Status *status, Error *error);
/* One harmless line on standard error. */
void batch_tell(const char *kind, const char *text);

#endif
