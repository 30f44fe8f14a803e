/* The files of data/, compiled in so that the program works when copied alone. */
#ifndef STAGECUT_DATA_H
#define STAGECUT_DATA_H

#include "base/string_list.h"

typedef struct {
    const char *path; /* below data/ */
    const char *text;
} DataFile;

/* Ends with a NULL path. */
extern const DataFile data_files[];

/* The text of the file in `folder` ("clusters/", or "" for the top) that has this name before its
 * extension, in any letter case; or NULL. */
const char *data_find(const char *folder, const char *name);
/* Adds the name of each file in `folder`, without its extension. */
void data_names(const char *folder, Strings *names);
/* As data_find(), for a name from the user. A failure calls it a `what`, and suggests another. */
const char *data_require(const char *folder, const char *what, const char *name, Error *error);

#endif
