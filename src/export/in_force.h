/* The value that each setting has for a study, given or not, and the options that give it again. */
#ifndef STAGECUT_IN_FORCE_H
#define STAGECUT_IN_FORCE_H

#include "base/json_writer.h"
#include "export/export.h"

/* As people read it; "" if it has none. The caller frees it. */
char *in_force_text(const Study *study, SettingId id);
/* Each as a member of the open object. */
void in_force_put_json(const Study *study, JsonWriter *json);
/* Quoted for a shell, to follow the file's name. The caller frees them. */
char *in_force_arguments(const Study *study);
/* Where it came from: "saved", "train.sh:42"; "" for the user, and for our own default. */
Label in_force_source(const Study *study, SettingId id);

#endif
