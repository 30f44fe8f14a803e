/* Reads a launch script or a config, in whichever syntax it has. `text` is tidy UTF-8. */
#ifndef STAGECUT_LAUNCH_H
#define STAGECUT_LAUNCH_H

#include "launch/launch_file.h"

LaunchSyntax launch_syntax(const char *text);
/* False for a model's config.json and for a table. Ask log_recognises() first. */
bool launch_recognises(const char *text);
/* `variables` are the user's NAME=VALUE pairs, positional ones as 1=VALUE; it may be NULL. An error
 * begins with `name`, and leaves nothing to free. */
bool launch_parse(const char *name, const char *text, const Strings *variables, LaunchFile *file,
                  Error *error);
/* The same, with the kinds of option that only the editor wants. */
bool launch_parse_all(const char *name, const char *text, const Strings *variables,
                      LaunchFile *file, Error *error);

#endif
