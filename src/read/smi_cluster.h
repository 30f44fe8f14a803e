/* Turns what nvidia-smi prints into a cluster file. */
#ifndef STAGECUT_SMI_CLUSTER_H
#define STAGECUT_SMI_CLUSTER_H

#include "base/buffer.h"

/* `gpu` stands in for any that is unnamed or not in the catalog, and may be NULL. */
bool smi_cluster(const char *name, const char *text, const char *gpu, Buffer *cluster,
                 Error *error);
/* Asks the nvidia-smi on the PATH. */
bool smi_ask(Buffer *text, Error *error);

#endif
