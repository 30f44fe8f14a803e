#include "predict/figure_warnings.h"

#include "cost/recorded_price.h"

#include <math.h>

typedef struct {
    int from_work, no_time, no_output, no_parameters, no_saved;
} LayerCounts;

static LayerCounts count_layers(const Setup *setup)
{
    LayerCounts counts = {0};
    for (int i = 0; i < setup->model->layer_count; i++) {
        const Pass *forward = &setup->model->layers[i].forward;
        const LayerSize *size = &setup->sizes[i];
        counts.from_work += !setup->has_times || isnan(forward->ms);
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
    const char *gpus =
        setup->hardware.cluster_count > 1 ? "each GPU" : variants->devices[0].gpu.name.text;
    for (const Device *device = variants->devices;
         device < variants->devices + variants->device_count; device++)
        if (device_rescales(device, settings->precision))
            strings_add_once(warnings, "times %s on %s are rescaled for %s, and so estimated",
                             setup->origin_known ? "measured" : "that are taken to be",
                             setup->origin_known ? origin : device->measured_on.name.text,
                             device->gpu.name.text);
    if (setup->origin_known)
        return;
    if (origin && setup->traits & HAS_OPERATORS)
        strings_add(warnings,
                    "times were measured on %s, which is not in the GPU catalog: they are used as "
                    "they are; %s prices the model on a GPU",
                    origin, setting_given(settings, SET_TIMES) ? "--times modeled" : "--gpu NAME");
    else if (origin)
        strings_add(warnings,
                    "times were measured on %s, which is not in the GPU catalog: they are used as "
                    "they are, with the memory and links of %s",
                    origin, gpus);
    else
        strings_add(warnings,
                    "the file does not say where its times were measured: they are used as they "
                    "are, with the memory and links of %s; --profile-gpu names the GPU to rescale "
                    "them from",
                    gpus);
}

static void warn_of_modeled_times(const Setup *setup, Strings *warnings)
{
    if (!setup->model->device)
        strings_add(warnings,
                    "nothing was measured: times are estimated from the captured operators");
    else if (!setting_given(&setup->settings, SET_TIMES))
        strings_add(warnings,
                    "times are estimated from the captured operators; --times measured "
                    "keeps those of %s",
                    setup->model->device);
}

static void warn_of_calibration(const Setup *setup, Strings *warnings)
{
    Strings rough = {0};
    for (int d = 0; d < setup->variants.device_count; d++) {
        const char *name = setup->variants.devices[d].gpu.name.text;
        if (!catalog_is_fitted(name, false) &&
            !(setup->traits & SERVES && catalog_is_fitted(name, true)))
            strings_add_once(&rough, "%s", name);
    }
    char *names = strings_join(&rough, " and ");
    if (rough.count)
        strings_add(warnings,
                    "%s %s no calibration against measurements, so %s times are rough; "
                    ":calibrate corrects them from one run",
                    names, rough.count > 1 ? "have" : "has", rough.count > 1 ? "their" : "its");
    free(names);
    strings_free(&rough);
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

void setup_warn_of_figures(const Setup *setup, Strings *warnings)
{
    const Settings *settings = &setup->settings;
    LayerCounts counts = count_layers(setup);
    if (setup->has_times)
        warn_of_origin(setup, warnings);
    else if (setup->traits & HAS_OPERATORS)
        warn_of_modeled_times(setup, warnings);
    if (setup->traits & HAS_RECORDS && !settings->profile_batch && settings->microbatch_size > 1)
        strings_add(warnings,
                    "the file does not give its batch size, so its figures are taken to be for %d "
                    "samples; --profile-batch rescales them",
                    settings->microbatch_size);
    if (counts.from_work)
        warn_of_calibration(setup, warnings);
    warn_unknown(setup, counts.no_time, "forward times", "they are taken to cost nothing",
                 warnings);
    warn_unknown(setup, counts.no_output, "output sizes", "sending them is taken as free",
                 warnings);
    warn_unknown(setup, counts.no_parameters, "weights", "memory and gradient sync leave them out",
                 warnings);
    warn_unknown(setup, counts.no_saved, "kept activations", "memory leaves them out", warnings);
}
