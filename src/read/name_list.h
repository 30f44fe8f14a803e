/* Lists of operators' names, as the readers' tables write them: "conv* linear mm". */
#ifndef STAGECUT_NAME_LIST_H
#define STAGECUT_NAME_LIST_H

#include <stdbool.h>

/* Single spaces separate the entries of `list`, and a final * stands for any ending. */
bool name_list_has(const char *list, const char *name);

#endif
