#include "predict/profile_cost.h"

#include "base/text.h"

#include <math.h>

typedef struct {
    const Gpu *gpu;
    Gpu measured_on;
    bool other_gpu, half;
    double batch_scale, size_scale;
} Scaling;

double profile_size_scale(const Setup *setup)
{
    int inferred = setup->model->element_bytes;
    return inferred ? (double)setup_element_bytes(setup) / inferred : 1;
}

static Scaling scaling_for(const Setup *setup, const Gpu *gpu)
{
    const Settings *settings = &setup->settings;
    Scaling scaling = {.gpu = gpu,
                       .half = settings->precision != PRECISION_FP32,
                       .batch_scale = 1,
                       .size_scale = profile_size_scale(setup)};
    if (settings->profile_batch)
        scaling.batch_scale = (double)settings->microbatch_size / settings->profile_batch;
    if (!setup->model->device || !gpu_identify(setup->model->device, &scaling.measured_on))
        scaling.measured_on = setup->cluster.kinds[0].gpu;
    scaling.other_gpu =
        gpu_tflops(gpu, scaling.half) != gpu_tflops(&scaling.measured_on, scaling.half) ||
        gpu->memory_bandwidth != scaling.measured_on.memory_bandwidth;
    return scaling;
}

static double estimate_ms(const Scaling *scaling, const Gpu *gpu, const Pass *pass)
{
    double moved_bytes = fmax(pass->moved_bytes, 0) * scaling->size_scale;
    return gpu_kernel_ms(gpu, fmax(pass->flops, 0) * scaling->batch_scale,
                         moved_bytes * scaling->batch_scale, scaling->half);
}

/* Where it is not known whether arithmetic or memory limits a layer, it gains the geometric mean of
 * what the two would give. */
static double gpu_scale(const Scaling *scaling, const Pass *pass)
{
    const Gpu *from = &scaling->measured_on, *to = scaling->gpu;
    if (!scaling->other_gpu)
        return 1;
    if (pass->moved_bytes > 0)
        return estimate_ms(scaling, to, pass) / estimate_ms(scaling, from, pass);
    return sqrt(gpu_tflops(from, scaling->half) / gpu_tflops(to, scaling->half) *
                from->memory_bandwidth / to->memory_bandwidth);
}

static double pass_ms(const Scaling *scaling, const Pass *pass, bool *estimated)
{
    *estimated =
        isnan(pass->ms) || pass->estimated || scaling->other_gpu || scaling->batch_scale != 1;
    if (isnan(pass->ms))
        return estimate_ms(scaling, scaling->gpu, pass);
    return pass->ms * scaling->batch_scale * gpu_scale(scaling, pass);
}

static LayerCost layer_cost(const Setup *setup, const Scaling *scaling, const Layer *layer)
{
    double activation_scale = scaling->batch_scale * scaling->size_scale;
    LayerCost cost = {.output_bytes = layer->output_bytes * activation_scale,
                      .saved_bytes = layer->saved_bytes * activation_scale,
                      .parameter_bytes = layer->parameter_bytes * scaling->size_scale,
                      .forward_flops = layer->forward.flops * scaling->batch_scale};
    Load *load = &cost.load;
    load->forward_ms = pass_ms(scaling, &layer->forward, &cost.forward_estimated);
    load->parameter_bytes = fmax(cost.parameter_bytes, 0);
    if (setup->schedule->forward_only) {
        load->workspace_bytes = fmax(cost.output_bytes, 0);
        cost.saved_bytes = 0;
        return cost;
    }
    load->saved_bytes = fmax(cost.saved_bytes, 0);
    load->backward_ms = pass_ms(scaling, &layer->backward, &cost.backward_estimated);
    load->weight_ms = load->parameter_bytes > 0 ? load->backward_ms / 2 : 0;
    if (setup->settings.recompute == RECOMPUTE_FULL)
        load->backward_ms += load->forward_ms;
    return cost;
}

void profile_costs(const Setup *setup, const Gpu *gpu, LayerCost *costs)
{
    Scaling scaling = scaling_for(setup, gpu);
    for (int i = 0; i < setup->model->layer_count; i++)
        costs[i] = layer_cost(setup, &scaling, &setup->model->layers[i]);
}

void profile_warn(Setup *setup)
{
    const Settings *settings = &setup->settings;
    const char *device = setup->model->device;
    Scaling scaling = scaling_for(setup, &setup->cluster.kinds[0].gpu);
    Gpu known;
    if (scaling.other_gpu)
        strings_add(&setup->warnings, "times measured on %s are rescaled for %s, and so estimated",
                    device, scaling.gpu->name.text);
    else if (device && !gpu_identify(device, &known))
        strings_add(&setup->warnings,
                    "times were measured on %s, which is not in the GPU catalog: they are used as "
                    "they are, with the memory and links of %s",
                    device, scaling.gpu->name.text);
    if (!settings->profile_batch && settings->microbatch_size > 1)
        strings_add(&setup->warnings,
                    "the file does not give its batch size, so its figures are taken to be for %d "
                    "samples; --profile-batch rescales them",
                    settings->microbatch_size);
    if (settings->recompute == RECOMPUTE_SELECTIVE)
        strings_add(&setup->warnings, "selective recomputation needs a transformer's config.json "
                                      "and has no effect here; full applies to any model");
}
