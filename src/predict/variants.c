#include "predict/variants.h"

#include "cost/serving_price.h"

static Link (*const collectives[])(const Cluster *cluster, GpuSpan span,
                                   int stride) = {[GROUP_TP] = network_all_reduce,
                                                  [GROUP_CP] = network_ring_pass,
                                                  [GROUP_EP] = network_all_to_all,
                                                  [GROUP_ETP] = network_all_reduce};

static void list_devices(Variants *variants, const Job *job, const Settings *settings,
                         const Hardware *hardware, const Gpu *measured_on)
{
    const Cluster *first = &hardware->clusters[0];
    variants->kind_count = setting_given(settings, SET_GPUS)
                               ? cluster_kind_of(first, settings->gpus - 1) + 1
                               : first->kind_count;
    for (const Cluster *cluster = first; cluster < first + hardware->cluster_count; cluster++)
        for (const NodeKind *kind = cluster->kinds; kind < cluster->kinds + variants->kind_count;
             kind++) {
            Device device = {kind->gpu, measured_on ? *measured_on : cluster->kinds[0].gpu};
            for (GroupId group = 0; group < GROUP_HOST; group++) {
                GroupShape shape = mesh_group(job->workload.mesh, group);
                device.links[group] = collectives[group](
                    cluster, (GpuSpan){kind->first_gpu, shape.gpus}, shape.stride);
            }
            if (job->workload.engine.serves)
                serving_links(&device, cluster, kind->first_gpu, &job->workload);
            device.links[GROUP_HOST] =
                link_at_rate(kind->gpu.host_bandwidth * kind->gpu.intra_efficiency);
            APPEND(variants->devices, variants->device_count, device);
        }
}

static Recomputation recomputation_of(const Settings *settings, int stage, Phase phase)
{
    Settings own = per_stage_settings(settings, 0, stage);
    Recomputation recomputation = {phase == PHASE_TRAIN ? own.recompute : RECOMPUTE_NONE,
                                   ALL_BLOCKS};
    if (recomputation.mode == RECOMPUTE_FULL && setting_given(&own, SET_RECOMPUTE_LAYERS))
        recomputation = own.recompute_layers ? (Recomputation){RECOMPUTE_FULL, own.recompute_layers}
                                             : (Recomputation){RECOMPUTE_NONE, ALL_BLOCKS};
    if (recomputation.mode == RECOMPUTE_AUTO)
        recomputation = (Recomputation){RECOMPUTE_FULL, CHOSEN_BLOCKS};
    settings_free(&own);
    return recomputation;
}

/* `modes` gets those in use. */
static void list_stages(Variants *variants, const Settings *settings, Phase phase, int *modes)
{
    bool used[RECOMPUTE_COUNT] = {0};
    for (int s = 0, count = per_stage_count(settings, EACH_STAGE); s < count; s++) {
        Recomputation own = recomputation_of(settings, s, phase);
        APPEND(variants->stages, variants->stage_count, own);
        used[own.mode] = true;
        variants->partial |= own.blocks != ALL_BLOCKS;
        variants->chooses |= own.blocks == CHOSEN_BLOCKS;
    }
    used[RECOMPUTE_NONE] |= variants->partial;
    for (int mode = 0; mode < RECOMPUTE_COUNT; mode++)
        if (used[mode]) {
            variants->mode_index[mode] = variants->mode_count;
            modes[variants->mode_count++] = mode;
        }
}

static Variant price_variant(const Job *job, const Device *devices, int device, int recompute)
{
    int count = job->model->layer_count;
    Variant variant = {.costs = NEW(LayerCost, count), .device = device, .recompute = recompute};
    layer_costs(job, &devices[device], recompute, variant.costs);
    for (int i = 0; i < count; i++) {
        variant.ms += load_ms(&variant.costs[i].load);
        variant.recomputed_bytes = MAX(variant.recomputed_bytes, variant.costs[i].recomputed_bytes);
    }
    return variant;
}

static void add_least(Variants *variants, int layer_count)
{
    Variant least = {.costs = COPY(variants->items[0].costs, layer_count)};
    for (int v = 1; v < variants->count; v++)
        for (int i = 0; i < layer_count; i++)
            load_lower(&least.costs[i].load, &variants->items[v].costs[i].load);
    variants->least = variants->count;
    APPEND(variants->items, variants->count, least);
}

Variants variants_build(const Job *job, const Settings *settings, const Hardware *hardware,
                        const Gpu *measured_on)
{
    Variants variants = {0};
    int modes[RECOMPUTE_COUNT] = {0};
    list_devices(&variants, job, settings, hardware, measured_on);
    list_stages(&variants, settings, job->workload.phase, modes);
    for (int device = 0; device < variants.device_count; device++)
        for (int m = 0; m < variants.mode_count; m++)
            APPEND(variants.items, variants.count,
                   price_variant(job, variants.devices, device, modes[m]));
    if (variants.count > 1)
        add_least(&variants, job->model->layer_count);
    return variants;
}

void variants_free(Variants *variants)
{
    for (int v = 0; v < variants->count; v++)
        free(variants->items[v].costs);
    free(variants->items);
    free(variants->devices);
    free(variants->stages);
}

int variants_device(const Variants *variants, const Hardware *hardware, RankGpus place)
{
    int cluster = hardware_cluster_of(hardware, place.rank), base = cluster * variants->kind_count;
    const Cluster *nodes = &hardware->clusters[cluster];
    int last = MIN(cluster_kind_of(nodes, place.gpus.first + place.gpus.count - 1),
                   variants->kind_count - 1);
    int slowest = base + last;
    for (int device = base + cluster_kind_of(nodes, place.gpus.first); device < base + last;
         device++)
        if (variants->items[device * variants->mode_count].ms >
            variants->items[slowest * variants->mode_count].ms)
            slowest = device;
    return slowest;
}
