#include "predict/setup.h"

#include "base/alloc.h"

void setup_free(Setup *setup)
{
    settings_free(&setup->settings);
    hardware_free(&setup->hardware);
    rewrites_free(&setup->job.rewrites);
    variants_free(&setup->variants);
    free(setup->job.storage);
    free(setup->sizes);
    free(setup->ties);
    *setup = (Setup){0};
}

Traffic setup_output(const Setup *setup, int layer)
{
    const LayerSize *size = &setup->sizes[layer];
    double bytes = size->output_bytes > 0 ? size->output_bytes : 0;
    return (Traffic){bytes, size->runs_backward ? bytes : 0};
}

int setup_microbatches(const Setup *setup, int ranks, int replicas)
{
    const Settings *settings = &setup->settings;
    bool given = setting_given(settings, SET_MICROBATCHES);
    if (setup->traits & DECODES) /* requests come and go, in no batch */
        return 1;
    if (!setting_given(settings, SET_GLOBAL_BATCH))
        return given ? settings->microbatches : 4 * ranks;
    if (!setup->schedule->order) /* its stages' replicas may differ, so nothing must divide */
        return given ? settings->microbatches
                     : MAX(1, settings->global_batch / settings->microbatch_size / replicas);
    long samples = (long)settings->microbatch_size * replicas;
    int microbatches =
        settings->global_batch % samples ? 0 : (int)(settings->global_batch / samples);
    return given && microbatches != settings->microbatches ? 0 : microbatches;
}
