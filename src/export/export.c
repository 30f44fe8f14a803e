#include "export/export.h"

#include "base/text.h"
#include "model/target.h"

const Exporter export_table[] = {
    {"report", "the plan and its prediction, for people", export_report},
    {"json", "the same for programs", export_json},
    {"plan", "a saved plan, which stagecut opens again", export_plan},
    {"megatron", "Megatron-LM's flags, with the layout", export_megatron, TARGET_MEGATRON},
    {"torch", "a split_spec for torch.distributed.pipelining", export_torch, TARGET_TORCH},
    {"torch-schedule", "each rank's actions, as PyTorch's CSV", export_torch_schedule},
    {"torchtitan", "lines for a torchtitan config", export_torchtitan, TARGET_TORCHTITAN},
    {"vllm", "VLLM_PP_LAYER_PARTITION", export_vllm, TARGET_VLLM},
    {"sglang", "SGLANG_PP_LAYER_PARTITION", export_sglang, TARGET_SGLANG},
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

bool export_study(const char *format, const Study *study, Buffer *out, Error *error)
{
    for (const Exporter *exporter = export_table; exporter->name; exporter++)
        if (text_equal(exporter->name, format))
            return target_check(exporter->target, study->setup->model, &study->setup->settings,
                                study->plan, study->prediction->microbatches, error) &&
                   exporter->write(study, out, error);
    Strings names = {0};
    export_names(&names);
    text_unknown(error, STATUS_BAD_USAGE, "export format", format, &names);
    strings_free(&names);
    return false;
}
