/* What the user should know about a table: how far to trust it, and what is in no layer. */
#ifndef STAGECUT_PROFILER_TABLE_NOTES_H
#define STAGECUT_PROFILER_TABLE_NOTES_H

#include "read/profiler/profile.h"
#include "read/profiler/table_times.h"

/* Sets the device, and adds warnings and details, once the profile has its ops. */
void table_describe(const Table *table, const Groups *groups, const Leftover *left,
                    Profile *profile);

#endif
