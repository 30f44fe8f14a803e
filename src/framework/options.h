/* Walks a framework's table of options. No text from the model's file is written. */
#ifndef STAGECUT_FRAMEWORK_OPTIONS_H
#define STAGECUT_FRAMEWORK_OPTIONS_H

#include "framework/framework.h"

/* Each fails only if a table names something that does not exist, and ends without a newline. */
bool framework_write_table(const FrameworkOption *table, const OptionSyntax *syntax,
                           const Launch *launch, Buffer *out, Error *error);
bool framework_write_options(const Framework *framework, const Launch *launch, Buffer *out,
                             Error *error);
/* Whether any of its rules names this setting. */
bool framework_binds(const Framework *framework, SettingId id);

#endif
