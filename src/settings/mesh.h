/* How the GPUs of a stage are arranged. They are numbered by tp first, and then by replica. Only
 * this module multiplies degrees of parallelism. */
#ifndef STAGECUT_MESH_H
#define STAGECUT_MESH_H

#include "settings/settings.h"

typedef struct {
    int tp, ep;
} Mesh;

/* Every degree at 1: the whole model on one GPU. */
#define WHOLE_MESH ((Mesh){.tp = 1, .ep = 1})

/* The groups of GPUs that exchange activations within a layer. */
typedef enum { GROUP_TP, GROUP_EP, GROUP_COUNT } GroupId;

/* Within `gpus` consecutive ones, each group is every stride-th. */
typedef struct {
    int gpus, stride;
} GroupShape;

static inline Mesh mesh_of(const Settings *settings)
{
    return (Mesh){.tp = settings->tp, .ep = settings->ep};
}

/* Of this many replicas. */
static inline long mesh_gpus(Mesh mesh, long replicas)
{
    return replicas * mesh.tp;
}

/* How many replicas these GPUs hold. */
static inline int mesh_replicas_on(Mesh mesh, int gpus)
{
    return gpus / mesh.tp;
}

/* A stage's replicas are a multiple of this. */
static inline int mesh_replica_step(Mesh mesh)
{
    return mesh.ep;
}

/* The GPUs of a stage that hold copies of one weight, or of one expert's. */
static inline GroupShape mesh_copies(Mesh mesh, int replicas, bool expert)
{
    return (GroupShape){replicas * mesh.tp, expert ? mesh.tp * mesh.ep : mesh.tp};
}

/* One GPU's part of a width, which is padded until it divides. */
double mesh_shard(Mesh mesh, double width);
bool mesh_is_whole(Mesh mesh);
GroupShape mesh_group(Mesh mesh, GroupId group);
/* "tp", "ep". */
const char *mesh_group_name(GroupId group);

#endif
