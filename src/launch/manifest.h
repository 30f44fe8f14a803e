/* A job's command within other YAML: a Kubernetes manifest, a Compose file or a SkyPilot task. */
#ifndef STAGECUT_LAUNCH_MANIFEST_H
#define STAGECUT_LAUNCH_MANIFEST_H

#include "launch/launch_file.h"

/* Puts the command in place of the keys of `file`, which was read from `text`, if there is one. */
void manifest_read(const char *text, const Strings *variables, LaunchFile *file);

#endif
