#include "export/export.h"

#include "base/text.h"
#include "export/as_launch.h"
#include "export/job.h"
#include "export/launch_line.h"
#include "export/left_out.h"
#include "framework/options.h"
#include "framework/target.h"
#include "predict/auto_recompute.h"
#include "settings/per_stage.h"

const Exporter export_table[] = {
    {"report", "the plan and its prediction, for people", export_report},
    {"json", "the same for programs", export_json},
    {"plan", "a saved plan, which stagecut opens again", export_plan},
    {"megatron", "Megatron-LM's flags, with the layout", NULL, TARGET_MEGATRON},
    {"torch", "a split_spec for torch.distributed.pipelining", export_torch, TARGET_TORCH},
    {"torch-schedule", "each rank's actions, as PyTorch's CSV", export_torch_schedule},
    {"torchtitan", "lines for a torchtitan config", NULL, TARGET_TORCHTITAN},
    {"vllm", "VLLM_PP_LAYER_PARTITION", NULL, TARGET_VLLM},
    {"sglang", "SGLANG_PP_LAYER_PARTITION", NULL, TARGET_SGLANG},
    {"llama.cpp", "llama.cpp's flags for the split", NULL, TARGET_LLAMA_CPP},
    {"command", "the target's whole launch line", .launch = export_command},
    {"device-map", "a device_map for transformers and accelerate", export_device_map,
     TARGET_DEVICE_MAP},
    {"deepspeed", "DeepSpeed's JSON", export_deepspeed, TARGET_DEEPSPEED},
    {"job", "the imported launch file, with only the changes", .launch = export_job},
    {"pipedream", "PipeDream's graph.txt with stage_id", export_pipedream, TARGET_PIPEDREAM},
    {"pipedream-conf", "PipeDream's map of stages to GPUs", export_pipedream_conf,
     TARGET_PIPEDREAM},
    {"dot", "the graph by stage and heat, for Graphviz", export_dot},
    {"trace", "the predicted timeline, for Perfetto", export_trace},
    {"csv", "the layer table with stages", export_csv},
    {NULL},
};

void export_names(Strings *names)
{
    for (const Exporter *exporter = export_table; exporter->name; exporter++)
        strings_add(names, "%s", exporter->name);
}

static const Exporter *find_exporter(const char *format)
{
    for (const Exporter *exporter = export_table; exporter->name; exporter++)
        if (text_equal(exporter->name, format))
            return exporter;
    return NULL;
}

static bool write_for_target(const Exporter *exporter, const Study *study, Buffer *out,
                             Strings *notes, Error *error)
{
    Launch launch = launch_of(study);
    if (!target_check(exporter->target, launch.model, launch.settings, launch.plan,
                      launch.microbatches, error))
        return false;
    left_out_of_options(exporter->target, study, notes);
    if (exporter->write)
        return exporter->write(study, out, error);
    bool ok = framework_write_options(framework_of(exporter->target), &launch, out, error);
    buffer_putc(out, '\n');
    return ok;
}

/* No framework knows recompute auto, so it is told what that chose. */
static bool write_for_framework(const Exporter *exporter, const Study *study, Buffer *out,
                                Strings *notes, Error *error)
{
    Setup setup = *study->setup;
    Study chosen = *study;
    chosen.setup = &setup;
    if (setup.variants.chooses)
        setup.settings = auto_recompute_settings(study->setup, study->prediction);
    bool ok = exporter->launch ? exporter->launch(&chosen, out, notes, error)
                               : write_for_target(exporter, &chosen, out, notes, error);
    if (ok && per_stage_varies(&setup.settings, SET_GPU)) /* the optimizer may have changed it */
        strings_add(notes, "the GPUs must come in the order %s, as by CUDA_VISIBLE_DEVICES",
                    setup.settings.lists[SET_GPU]);
    if (setup.variants.chooses)
        settings_free(&setup.settings);
    return ok;
}

bool export_study(const char *format, const Study *study, Buffer *out, Strings *notes, Error *error)
{
    const Exporter *exporter = find_exporter(format);
    if (!exporter) {
        Strings names = {0};
        export_names(&names);
        text_unknown(error, STATUS_BAD_USAGE, "export format", format, &names);
        strings_free(&names);
        return false;
    }
    if (exporter->target || exporter->launch)
        return write_for_framework(exporter, study, out, notes, error);
    return exporter->write(study, out, error);
}
