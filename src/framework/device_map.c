/* A device_map of transformers and accelerate, which run one module after another in one process:
 * see export/device_map.c. */
#include "framework/framework.h"
#include "parts/part.h"
#include "parts/stacks.h"
#include "settings/mesh.h"

static bool check(const Launch *launch, Error *error)
{
    if (!mesh_is_whole(mesh_of(launch->settings)))
        return fail_usage(error, "a device map puts each module on one GPU; use tp, cp and ep 1");
    const Plan *plan = launch->plan;
    int second = plan->stage_count > 1 ? plan->order[plan->first[1]] : 0;
    if (second && stack_is_tower(parts_of_layer(launch->model, second)->sequence.stack))
        return fail_usage(error, "a device map keeps the towers on one GPU; use towers first");
    return plan->replicas[0] == 1 ||
           fail_usage(error, "a device map places one copy of the model; use replicas 1, and start "
                             "a process for each copy");
}

const Framework device_map_framework = {
    .name = "accelerate", .cuts = CUT_AT_MODULES, .schedules = ANY_SCHEDULE, .check = check};
