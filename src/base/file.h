/* Writing files safely, and where a user's files live. */
#ifndef STAGECUT_FILE_H
#define STAGECUT_FILE_H

#include "base/buffer.h"

/* Replaces the file as a whole, or leaves it as it was. Links are followed and permissions kept;
 * a device or a pipe is written to directly. */
bool file_write(const char *path, const Buffer *content, Error *error);

typedef enum { USER_CONFIG, USER_STATE } UserFolder;

/* stagecut/NAME below the XDG folder of that kind, or NULL without a home. The caller frees it. */
char *file_user_path(UserFolder folder, const char *name);
/* Makes the folders that lead to `path`, for their owner only. */
void file_make_folders(const char *path);
/* A copy of `path` with a leading ~/ expanded. */
char *file_expand_home(const char *path);
const char *file_base_name(const char *path);

#endif
