#include "predict/serving_setup.h"

#include "framework/framework.h"

#include <math.h>

static const double MIB = 1 << 20, GIB = 1 << 30;

bool serving_is_implied(const Model *model, const Settings *settings)
{
    return model->traits & CAN_SHARD &&
           (setting_given(settings, SET_OUTPUT_LEN) ||
            engine_serves(framework_of(settings->target)->engine) ||
            (setting_given(settings, SET_ENGINE) && engine_serves(settings->engine)));
}

unsigned serving_traits(const Setup *setup)
{
    if (!setup_engine(setup)->serves)
        return 0;
    bool decodes = setup->settings.output_len && parts_model_dimension(setup->model, "causal");
    return SERVES | (decodes ? DECODES : 0);
}

/* vLLM's rule, which leaves out the A100. */
static bool is_large(const Gpu *gpu)
{
    return gpu->memory_bytes >= 70 * GIB && gpu_runs(gpu, DTYPE_FP8);
}

/* SGLang's rule. */
static double fraction_left(const Setup *setup, double capacity_bytes)
{
    enum { GRAPHED_REQUESTS = 160 };
    double working_mib = 512 + 1.5 * MAX(setup->settings.prefill_chunk, 2048) +
                         2 * GRAPHED_REQUESTS + 128.0 * setup->mesh.tp;
    if (capacity_bytes > 60 * GIB)
        working_mib = fmax(working_mib, 10240);
    return fmax(0.01, round(1000 * (1 - working_mib * MIB / capacity_bytes)) / 1000);
}

void serving_resolve(Setup *setup)
{
    Settings *settings = &setup->settings;
    if (!setting_given(settings, SET_KV_PRECISION))
        settings->kv_precision =
            settings->engine == ENGINE_LLAMA_CPP ? DTYPE_FP16 : settings->precision;
    if (!setting_given(settings, SET_SEQUENCE_PARALLEL))
        settings->sequence_parallel = !(setup->traits & SERVES);
    if (!(setup->traits & SERVES))
        return;
    const ServingEngine *engine = &setup_engine(setup)->serving;
    const Gpu *gpu = &setup_cluster(setup)->kinds[0].gpu;
    if (!setting_given(settings, SET_PREFILL_CHUNK))
        settings->prefill_chunk = (int)(is_large(gpu) ? engine->large_chunk : engine->chunk);
    if (!setting_given(settings, SET_MAX_REQUESTS))
        settings->max_requests = (int)(is_large(gpu) ? engine->large_requests : engine->requests);
    if (!setting_given(settings, SET_MEMORY_FRACTION))
        settings->memory_fraction = engine->memory_fraction > 0
                                        ? engine->memory_fraction
                                        : fraction_left(setup, gpu->memory_bytes);
    if (setup->traits & DECODES) /* a sample is a request */
        settings->microbatch_size = 1;
}
