/* Reads stagecut-hardware(5) files. */
#ifndef STAGECUT_CLUSTER_FILE_H
#define STAGECUT_CLUSTER_FILE_H

#include "hardware/nodes.h"

/* An error begins with `name`. */
bool cluster_parse(Cluster *cluster, const char *name, const char *text, Error *error);

#endif
