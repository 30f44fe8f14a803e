/* Opens a file of any supported format, with the job, log and profile that the settings name. */
#ifndef STAGECUT_READ_H
#define STAGECUT_READ_H

#include "read/formats.h"

/* `path` may be "-", or "example:NAME". `settings` supply what the file leaves unsaid; if they name
 * a profile, its times are put on the model. On failure there is nothing to free. */
bool read_document(const char *path, const Settings *settings, const Progress *progress,
                   Document *document, Error *error);
/* As read_document(), for text that is already in memory, and tidy. */
bool read_document_text(const char *name, const char *text, const Settings *settings,
                        Document *document, Error *error);

/* Builds the model anew if the settings put its towers elsewhere. A plan that is then for other
 * layers is freed. */
bool read_towers(Model **model, Plan *plan, const Settings *settings, Error *error);

#endif
