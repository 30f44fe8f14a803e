/* OmegaConf's ${a.b}, with the resolvers that NeMo's configs use. */
#ifndef STAGECUT_LAUNCH_INTERPOLATE_H
#define STAGECUT_LAUNCH_INTERPOLATE_H

#include "launch/launch_file.h"

/* What cannot be worked out is left as written, and makes its option unknown. */
bool interpolate(LaunchFile *file, const Strings *variables, Error *error);

#endif
