/* PipeDream's runtime, which takes the graph itself: see export/pipedream.c. */
#include "framework/framework.h"
#include "settings/mesh.h"

static bool check(const Launch *launch, Error *error)
{
    return mesh_is_whole(mesh_of(launch->settings)) ||
           fail_usage(error, "PipeDream has no tensor or expert parallelism");
}

const Framework pipedream_framework = {
    .name = "PipeDream", .schedules = ANY_SCHEDULE, .one_chunk = true, .check = check};
