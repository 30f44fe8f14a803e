#include "settings/mesh.h"

#include <math.h>

double mesh_shard(Mesh mesh, double width)
{
    return ceil(width / mesh.tp);
}

bool mesh_is_whole(Mesh mesh)
{
    return mesh.tp == 1 && mesh.ep == 1;
}

GroupShape mesh_group(Mesh mesh, GroupId group)
{
    return group == GROUP_TP ? (GroupShape){mesh.tp, 1} : (GroupShape){mesh.tp * mesh.ep, mesh.tp};
}

const char *mesh_group_name(GroupId group)
{
    static const char *const names[GROUP_COUNT] = {[GROUP_TP] = "tp", [GROUP_EP] = "ep"};
    return names[group];
}
