#include "predict/warnings.h"

#include "base/text.h"

#include <math.h>

const char *setup_no_effect(const Setup *setup, SettingId id)
{
    static const struct {
        unsigned traits;
        const char *lack;
    } reasons[] = {
        {COUNTS_TOKENS | CAN_SHARD | HAS_ATTENTION,
         "this model's figures come from its file, not from a config's dimensions"},
        {HAS_EXPERTS, "this model has no experts"},
        {HAS_RECORDS, "this model's figures come from its dimensions, not from a profile"},
        {INFERS_SHAPES, "this file is no torchviz graph"},
        {READS_TABLE, "no profiler table is read"},
        {TRAINS, "serving trains nothing"},
        {HAS_BATCHES, "schedule pipedream has no step"},
        {HAS_TP, "tp is 1"},
        {HAS_NODES, "bandwidth makes the network flat"},
        {RECOMPUTES_FULLY, "no stage has recompute full"},
        {SHARDS_STATE, "zero is 0"},
        {HAS_ADAPTERS, "lora-rank is 0"},
        {SYNCS_AT_END, "this schedule syncs as it goes"},
    };
    for (int i = 0; i < COUNT_OF(reasons); i++)
        if (reasons[i].traits & setting_table[id].needs & ~setup->traits)
            return reasons[i].lack;
    return NULL;
}

bool setup_model_lacks(const Setup *setup, SettingId id)
{
    return setting_table[id].needs & MODEL_TRAITS & ~setup->traits;
}

/* A script may give a default to every model alike, so that passes where any model could have it.
 */
static void warn_no_effect(const Setup *setup, Strings *warnings)
{
    const Settings *settings = &setup->settings;
    for (int id = 0; id < SETTING_COUNT; id++) {
        bool foreign = setup_model_lacks(setup, id) && !setting_table[id].is_degree;
        bool asked = foreign ? setting_given(settings, id) : setting_changed(settings, id);
        if (asked && settings->origin[id] <= ORIGIN_FILE && setup_no_effect(setup, id))
            strings_add(warnings, "%s has no effect: %s", setting_table[id].name,
                        setup_no_effect(setup, id));
    }
    bool selective = false;
    for (int s = 0; s < setup->variants.stage_count; s++)
        selective |= setup->variants.stages[s].mode == RECOMPUTE_SELECTIVE;
    if (selective && !(setup->traits & HAS_ATTENTION))
        strings_add(warnings, "selective recomputation needs a transformer's config.json "
                              "and has no effect here; full applies to any model");
}

typedef struct {
    int from_work, no_time, no_output, no_parameters, no_saved;
} LayerCounts;

static LayerCounts count_layers(const Setup *setup)
{
    LayerCounts counts = {0};
    for (int i = 0; i < setup->model->layer_count; i++) {
        const Pass *forward = &setup->model->layers[i].forward;
        const LayerSize *size = &setup->sizes[i];
        counts.from_work += isnan(forward->ms) != 0;
        counts.no_time +=
            isnan(forward->ms) && isnan(size->forward_flops) && isnan(forward->moved_bytes);
        counts.no_output += isnan(size->output_bytes) != 0;
        counts.no_parameters += isnan(size->parameter_bytes) != 0;
        counts.no_saved += !setup->variants.items[0].costs[i].saved_known;
    }
    return counts;
}

static void warn_of_origin(const Setup *setup, Strings *warnings)
{
    const Settings *settings = &setup->settings;
    const Variants *variants = &setup->variants;
    const char *origin = settings->profile_gpu ? settings->profile_gpu : setup->model->device;
    const char *first = variants->devices[0].gpu.name.text;
    for (const Device *device = variants->devices;
         device < variants->devices + variants->device_count; device++)
        if (setup->origin_known && device_rescales(device, settings->precision))
            strings_add_once(warnings, "times measured on %s are rescaled for %s, and so estimated",
                             origin, device->gpu.name.text);
    if (setup->origin_known)
        return;
    if (origin)
        strings_add(warnings,
                    "times were measured on %s, which is not in the GPU catalog: they are used as "
                    "they are, with the memory and links of %s",
                    origin, setup->hardware.cluster_count > 1 ? "each GPU" : first);
    else if (setting_given(settings, SET_GPU))
        strings_add(warnings, "the file does not say where its times were measured, so gpu has no "
                              "effect on them; --profile-gpu names the GPU to rescale them from");
}

static void warn_unknown(const Setup *setup, int unknown, const char *what, const char *consequence,
                         Strings *warnings)
{
    int count = setup->model->layer_count;
    if (unknown == count)
        strings_add(warnings, "the layers' %s are unknown: %s", what, consequence);
    else if (unknown)
        strings_add(warnings, "the %s of %d of %d layers are unknown: %s", what, unknown, count,
                    consequence);
}

void setup_warn(const Setup *setup, Strings *warnings)
{
    const Settings *settings = &setup->settings;
    LayerCounts counts = count_layers(setup);
    warn_no_effect(setup, warnings);
    parts_warn(setup->model, &setup->job.workload, warnings);
    if (setup->has_times)
        warn_of_origin(setup, warnings);
    if (setup->traits & HAS_RECORDS && !settings->profile_batch && settings->microbatch_size > 1)
        strings_add(warnings,
                    "the file does not give its batch size, so its figures are taken to be for %d "
                    "samples; --profile-batch rescales them",
                    settings->microbatch_size);
    for (int d = 0; counts.from_work && d < setup->variants.device_count; d++)
        if (!setup->variants.devices[d].gpu.calibrated)
            strings_add_once(warnings,
                             "%s has no calibration against measurements, so its times are rough; "
                             ":calibrate corrects them from one run",
                             setup->variants.devices[d].gpu.name.text);
    warn_unknown(setup, counts.no_time, "forward times", "they are taken to cost nothing",
                 warnings);
    warn_unknown(setup, counts.no_output, "output sizes", "sending them is taken as free",
                 warnings);
    warn_unknown(setup, counts.no_parameters, "weights", "memory and gradient sync leave them out",
                 warnings);
    warn_unknown(setup, counts.no_saved, "kept activations", "memory leaves them out", warnings);
}
