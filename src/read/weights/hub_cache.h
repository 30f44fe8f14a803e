/* Models that the Hugging Face libraries have downloaded. Nothing is fetched. */
#ifndef STAGECUT_HUB_CACHE_H
#define STAGECUT_HUB_CACHE_H

#include "base/error.h"

/* Whether a path that does not exist has the form of a model's name: OWNER/MODEL[@REVISION]. */
bool hub_is_name(const char *path);
/* The folder of its snapshot, which the caller frees; else NULL, and how to fetch it. */
char *hub_find(const char *name, Error *error);

#endif
