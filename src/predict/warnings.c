#include "predict/warnings.h"

#include "base/text.h"
#include "predict/figure_warnings.h"

const char *setup_no_effect(const Setup *setup, SettingId id)
{
    static const struct {
        unsigned traits;
        const char *lack;
    } reasons[] = {
        {COUNTS_TOKENS | CAN_SHARD | HAS_ATTENTION,
         "this model's figures come from its file, not from a config's dimensions"},
        {HAS_EXPERTS, "this model has no experts"},
        {HAS_TOWERS, "this model has no vision or audio encoder"},
        {HAS_RECORDS, "this model's figures come from its dimensions, not from a profile"},
        {HAS_OPERATORS, "this file is no capture that lists its operators"},
        {INFERS_SHAPES, "this file is no torchviz graph"},
        {READS_TABLE, "no profiler table is read"},
        {TRAINS, "serving trains nothing"},
        {SERVES, "the schedule is not serve"},
        {DECODES, "without output-len there is only prefill"},
        {HAS_BATCHES, "schedule pipedream has no step"},
        {HOLDS_UNTRAINED, "every weight is trained, and so is held in the precision"},
        {USES_HOST, "only engine llama.cpp runs layers on the CPU"},
        {HAS_TP, "tp is 1"},
        {HAS_NODES, "bandwidth makes the network flat"},
        {RECOMPUTES_FULLY, "no stage has recompute full"},
        {SHARDS_STATE, "zero is 0"},
        {HAS_ADAPTERS, "lora-rank is 0"},
        {SYNCS_AT_END, "this schedule syncs as it goes"},
    };
    if (setup->traits & DECODES &&
        (setting_table[id].needs & HAS_BATCHES || id == SET_MICROBATCH_SIZE))
        return "with output-len, the concurrency decides the batches";
    bool would_serve = id == SET_OUTPUT_LEN && !setup->settings.output_len &&
                       !setting_given(&setup->settings, SET_SCHEDULE);
    unsigned lacking = setting_table[id].needs & ~setup->traits & ~(would_serve ? SERVES : 0);
    for (int i = 0; i < COUNT_OF(reasons); i++)
        if (reasons[i].traits & lacking)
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
    if (setup->engine_refused && setup->traits & CAN_SHARD)
        strings_add(warnings, "the engine that was given cannot %s, so %s stands in for it",
                    setup->traits & TRAINS ? "train" : "serve",
                    setting_choice(SET_ENGINE, settings->engine));
    if (setup->traits & SERVES && settings->output_len && !(setup->traits & DECODES))
        strings_add(warnings, "output-len has no effect: this model generates no tokens");
    bool selective = false;
    for (int s = 0; s < setup->variants.stage_count; s++)
        selective |= setup->variants.stages[s].mode == RECOMPUTE_SELECTIVE;
    if (selective && !(setup->traits & HAS_ATTENTION))
        strings_add(warnings, "selective recomputation needs a transformer's config.json "
                              "and has no effect here; full applies to any model");
}

static void warn_of_used_memory(const Setup *setup, Strings *warnings)
{
    const double idle_bytes = 50e6;
    const Cluster *cluster = setup_cluster(setup);
    for (const NodeKind *kind = cluster->kinds; kind < cluster->kinds + cluster->kind_count; kind++)
        if (kind->gpu.used_bytes > idle_bytes)
            strings_add(
                warnings, "%s is already in use on %s; %s", format_size(kind->gpu.used_bytes).text,
                kind->gpus_per_node > 1 ? label_of("one of GPUs %d-%d", kind->first_gpu,
                                                   kind->first_gpu + kind->gpus_per_node - 1)
                                              .text
                                        : label_of("GPU %d", kind->first_gpu).text,
                setup->settings.free_memory ? "it is left out" : "--free-memory leaves it out");
}

static void warn_of_precision(const Setup *setup, Strings *warnings)
{
    const Gpu *gpu = hardware_without_bf16(&setup->hardware);
    if (gpu && setup->settings.precision == DTYPE_BF16)
        strings_add(warnings, "%s has no bf16, so times are those of fp16; use --precision fp16",
                    gpu->name.text);
}

static void warn_of_factor(const Setup *setup, SettingId id, Strings *warnings)
{
    const double large = 2;
    double factor = setting_number(&setup->settings, id);
    if (factor > large || factor < 1 / large)
        strings_add(
            warnings,
            "%s %.3g is a large correction: check the settings, and the units of what was measured",
            setting_table[id].name, factor);
}

void setup_warn(const Setup *setup, Strings *warnings)
{
    warn_no_effect(setup, warnings);
    parts_warn(setup->model, &setup->job.workload, warnings);
    warn_of_used_memory(setup, warnings);
    warn_of_precision(setup, warnings);
    warn_of_factor(setup, SET_TIME_FACTOR, warnings);
    warn_of_factor(setup, SET_MEMORY_FACTOR, warnings);
    setup_warn_of_figures(setup, warnings);
}
