/* Walks a framework's table of options. No text from the model's file is written. */
#ifndef STAGECUT_FRAMEWORK_OPTIONS_H
#define STAGECUT_FRAMEWORK_OPTIONS_H

#include "framework/framework.h"

/* Each fails only if a table names something that does not exist, and ends without a newline. */
bool framework_write_table(const FrameworkOption *table, const OptionSyntax *syntax,
                           const Launch *launch, Buffer *out, Error *error);
bool framework_write_options(const Framework *framework, const Launch *launch, Buffer *out,
                             Error *error);
/* Appends the row's value; false if it is not written. */
bool framework_option_value(const FrameworkOption *option, const Launch *launch, Buffer *value);
/* Of a name that a rule may use; NAN for any other. */
double framework_launch_value(const Launch *launch, const char *name);
/* `rule` may be NULL. */
bool framework_rule_names(const char *rule, const char *key);
/* Whether any rule of its options, or of its whole command, names this setting. */
bool framework_binds(const Framework *framework, SettingId id, bool whole_command);

#endif
