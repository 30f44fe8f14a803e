#include "export/as_launch.h"

#include <math.h>

Launch launch_of(const Study *study)
{
    return (Launch){
        .model = study->setup->model,
        .settings = &study->setup->settings,
        .plan = study->plan,
        .ranks = study->prediction->rank_count,
        .microbatches = study->prediction->microbatches,
        .host_gpus = cluster_host_gpus(setup_cluster(study->setup)),
        .kv_tokens = study->prediction->kv_tokens,
        .slots = (int)fmax(1, ceil(study->prediction->serving.running / study->plan->replicas[0]))};
}

/* Its nodes must have equal numbers of GPUs. */
Launch launch_of_server(const Study *study, int target)
{
    const FrameworkCommand *command = framework_of(target)->command;
    Launch launch = launch_of(study);
    launch.server_replicas = command && command->server_replicas ? command->server_replicas(&launch)
                                                                 : study->plan->replicas[0];
    launch.server_gpus =
        (int)mesh_gpus(study->setup->mesh, (long)launch.server_replicas * launch.ranks);
    launch.nodes = (launch.server_gpus - 1) / launch.host_gpus + 1;
    while (launch.server_gpus % launch.nodes)
        launch.nodes++;
    return launch;
}
