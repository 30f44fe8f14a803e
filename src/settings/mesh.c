#include "settings/mesh.h"

#include "base/alloc.h"

#include <math.h>

long common_divisor(long a, long b)
{
    return b ? common_divisor(b, a % b) : a;
}

/* The least number of replicas whose GPUs are a multiple of these. */
static long replicas_for(Mesh mesh, long gpus)
{
    return gpus / common_divisor(gpus, mesh_gpus(mesh, 1));
}

static long expert_step(Mesh mesh)
{
    return replicas_for(mesh, (long)mesh.ep * mesh.etp);
}

int mesh_replica_step(Mesh mesh)
{
    long experts = expert_step(mesh);
    long shards = mesh.shard_group ? replicas_for(mesh, (long)mesh.shard_group * mesh.tp) : 1;
    return (int)CLAMP(experts / common_divisor(experts, shards) * shards, 1, MAX_GPUS);
}

bool mesh_check_replicas(Mesh mesh, int replicas, Error *error)
{
    int step = mesh_replica_step(mesh), nearest = MAX(1, (replicas + step / 2) / step) * step;
    if (replicas % step == 0)
        return true;
    if (replicas % expert_step(mesh))
        return fail_usage(
            error,
            "ep %d * etp %d must divide tp %d * cp %d * replicas %d: replicas must be a "
            "multiple of %d, such as %d",
            mesh.ep, mesh.etp, mesh.tp, mesh.cp, replicas, step, nearest);
    return fail_usage(
        error,
        "shard-group %d must divide cp %d * replicas %d: replicas must be a multiple of "
        "%d, such as %d",
        mesh.shard_group, mesh.cp, replicas, step, nearest);
}

double mesh_shard(Mesh mesh, double width)
{
    return ceil(width / mesh.tp);
}

double mesh_expert_shard(Mesh mesh, double width)
{
    return ceil(width / mesh.etp);
}

double mesh_context(Mesh mesh, double length)
{
    return ceil(length / mesh.cp);
}

int mesh_hidden_parts(Mesh mesh, bool sequence_parallel)
{
    return mesh.cp * (sequence_parallel ? mesh.tp : 1);
}

bool mesh_is_whole(Mesh mesh)
{
    return mesh.tp == 1 && mesh.cp == 1 && mesh.ep == 1 && mesh.etp == 1;
}

GroupShape mesh_group(Mesh mesh, GroupId group)
{
    switch (group) {
    case GROUP_TP:
        return (GroupShape){mesh.tp, 1};
    case GROUP_CP:
        return (GroupShape){mesh.tp * mesh.cp, mesh.tp};
    case GROUP_EP:
        return (GroupShape){mesh.etp * mesh.ep, mesh.etp};
    default:
        return (GroupShape){mesh.etp, 1};
    }
}

const char *mesh_group_name(GroupId group)
{
    static const char *const names[GROUP_COUNT] = {
        [GROUP_TP] = "tp",   [GROUP_CP] = "cp",        [GROUP_EP] = "ep",
        [GROUP_ETP] = "etp", [GROUP_HOST] = "offload", [GROUP_SHARDS] = "fsdp"};
    return names[group];
}
