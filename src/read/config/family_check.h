/* Finds the mistakes in a file of families before any config needs the faulty rule. */
#ifndef STAGECUT_FAMILY_CHECK_H
#define STAGECUT_FAMILY_CHECK_H

#include "read/config/family.h"

/* Checks the sections from `first` on. An error begins with the file and the line. */
bool family_table_check(const FamilyTable *table, int first, Error *error);

#endif
