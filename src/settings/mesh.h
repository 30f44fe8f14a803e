/* How the GPUs of a stage are arranged. They are numbered by tp first, then by cp, and then by
 * replica; for experts, by etp and then by ep. Only this module multiplies degrees of parallelism.
 */
#ifndef STAGECUT_MESH_H
#define STAGECUT_MESH_H

#include "settings/settings.h"

typedef struct {
    int tp, cp, ep, etp;
    int shard_group; /* the copies of a weight over which its state is sharded; 0 for all */
} Mesh;

/* Every degree at 1: the whole model on one GPU. */
#define WHOLE_MESH ((Mesh){.tp = 1, .cp = 1, .ep = 1, .etp = 1})

/* With whom a GPU exchanges data while it runs a layer. */
typedef enum {
    GROUP_TP,
    GROUP_CP,
    GROUP_EP,
    GROUP_ETP,
    GROUP_HOST,
    GROUP_SHARDS, /* which only a stage's replicas decide */
    GROUP_COUNT
} GroupId;

/* Within `gpus` consecutive ones, each group is every stride-th. */
typedef struct {
    int gpus, stride;
} GroupShape;

static inline Mesh mesh_of(const Settings *settings)
{
    return (Mesh){.tp = settings->tp,
                  .cp = settings->cp,
                  .ep = settings->ep,
                  .etp = setting_given(settings, SET_ETP) ? settings->etp : settings->tp,
                  .shard_group = settings->zero ? settings->shard_group : 0};
}

/* Of this many replicas. */
static inline long mesh_gpus(Mesh mesh, long replicas)
{
    return replicas * mesh.tp * mesh.cp;
}

/* Over which one copy of the experts is spread. */
static inline int mesh_expert_gpus(Mesh mesh)
{
    return mesh.etp * mesh.ep;
}

/* How many replicas these GPUs hold. */
static inline int mesh_replicas_on(Mesh mesh, int gpus)
{
    return gpus / (mesh.tp * mesh.cp);
}

static inline int group_members(GroupShape group)
{
    return group.gpus > group.stride ? group.gpus / group.stride : 1;
}

/* The GPUs of a stage that hold copies of one weight, or of one expert's. */
static inline GroupShape mesh_copies(Mesh mesh, int replicas, bool expert)
{
    return (GroupShape){(int)mesh_gpus(mesh, replicas), expert ? mesh_expert_gpus(mesh) : mesh.tp};
}

/* Those of them that share its state out among themselves. */
static inline GroupShape mesh_sharers(Mesh mesh, int replicas, bool expert)
{
    GroupShape copies = mesh_copies(mesh, replicas, expert);
    long most = (long)mesh.shard_group * mesh.tp;
    if (most && most < copies.gpus)
        copies.gpus = most < copies.stride ? copies.stride : (int)most;
    return copies;
}

/* The greatest. */
long common_divisor(long a, long b);
/* A stage's replicas are a multiple of this. */
int mesh_replica_step(Mesh mesh);
/* Fails as bad usage if they are not, naming the rule and the nearest count that keeps it. */
bool mesh_check_replicas(Mesh mesh, int replicas, Error *error);

/* One GPU's part of a width, which is padded until it divides. */
double mesh_shard(Mesh mesh, double width);
double mesh_expert_shard(Mesh mesh, double width);
/* Likewise of a sequence. */
double mesh_context(Mesh mesh, double length);
/* Among how many GPUs the hidden state between two blocks is divided. */
int mesh_hidden_parts(Mesh mesh, bool sequence_parallel);
bool mesh_is_whole(Mesh mesh);
/* Of one of the groups up to GROUP_ETP. */
GroupShape mesh_group(Mesh mesh, GroupId group);
/* "tp", "ep", "offload". */
const char *mesh_group_name(GroupId group);

#endif
