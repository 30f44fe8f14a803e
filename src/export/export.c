#include "export/export.h"

#include "base/text.h"
#include "export/job.h"
#include "export/launch_line.h"
#include "framework/options.h"
#include "framework/target.h"
#include "predict/auto_recompute.h"
#include "predict/warnings.h"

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
    {"command", "the target's whole launch line", export_command},
    {"device-map", "a device_map for transformers and accelerate", export_device_map,
     TARGET_DEVICE_MAP},
    {"deepspeed", "DeepSpeed's JSON", export_deepspeed, TARGET_DEEPSPEED},
    {"job", "the imported launch file, with only the changes", export_job},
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

static bool write_study(const Exporter *exporter, const Study *study, Buffer *out, Error *error)
{
    Launch launch = launch_of(study);
    if (!target_check(exporter->target, launch.model, launch.settings, launch.plan,
                      launch.microbatches, error))
        return false;
    if (exporter->write)
        return exporter->write(study, out, error);
    bool ok = framework_write_options(framework_of(exporter->target), &launch, out, error);
    buffer_putc(out, '\n');
    return ok;
}

const Study *study_as_chosen(const Study *study, ChosenStudy *chosen)
{
    *chosen = (ChosenStudy){*study->setup, *study};
    chosen->setup.settings = study->setup->variants.chooses
                                 ? auto_recompute_settings(study->setup, study->prediction)
                                 : settings_copy(&study->setup->settings);
    chosen->study.setup = &chosen->setup;
    return &chosen->study;
}

bool export_study(const char *format, const Study *study, Buffer *out, Error *error)
{
    const Exporter *exporter = find_exporter(format);
    if (!exporter) {
        Strings names = {0};
        export_names(&names);
        text_unknown(error, STATUS_BAD_USAGE, "export format", format, &names);
        strings_free(&names);
        return false;
    }
    bool for_framework = exporter->target || exporter->write == export_command;
    ChosenStudy chosen = {0};
    bool ok =
        write_study(exporter, for_framework ? study_as_chosen(study, &chosen) : study, out, error);
    settings_free(&chosen.setup.settings);
    return ok;
}

/* A framework may have a setting, and yet not each of its choices. */
static bool is_carried(int target, const Launch *launch, SettingId id, bool whole_command)
{
    const Framework *framework = framework_of(target);
    return framework_binds(framework, id, whole_command) &&
           (!framework->describes_job || !framework->import ||
            !(setting_table[id].choices || id == SET_ZERO) || launch->settings->lists[id] ||
            import_read_back(target, launch, setting_key(id).text) ==
                setting_number(launch->settings, id));
}

static void note_settings(int target, const Study *study, bool whole_command, Strings *notes)
{
    const Setup *setup = study->setup;
    Launch launch = launch_of(study);
    Buffer names = {0};
    for (int id = 0; id < SETTING_COUNT; id++)
        if (setting_table[id].of_job && setting_changed(&setup->settings, id) &&
            !setup_no_effect(setup, id) && !is_carried(target, &launch, id, whole_command))
            buffer_printf(&names, "%s%s", names.length ? ", " : "", setting_table[id].name);
    if (names.length)
        strings_add(notes, "the export does not carry %s: tell %s yourself", names.data,
                    framework_of(target)->name);
    buffer_free(&names);
}

static void note_features(const Framework *framework, const Model *model, Strings *notes)
{
    Strings features = {0};
    if (framework->list_unsaid)
        framework->list_unsaid(model, &features);
    char *list = strings_join(&features, ", ");
    if (features.count)
        strings_add(notes,
                    "these flags describe a plain GPT, not this model, which has %s: keep the "
                    "layout and the degrees, and take the model's flags from its own recipe",
                    list);
    free(list);
    strings_free(&features);
}

/* Unless it is told otherwise, vLLM will not start without room for the model's longest request. */
static void note_length(const Study *study, Strings *notes)
{
    int longest = parts_model_dimension(study->setup->model, "max_positions");
    if (study->prediction->kv_tokens < longest)
        strings_add(notes,
                    "the cache holds %.0f of the model's %d positions, so give vLLM a "
                    "--max-model-len within that",
                    study->prediction->kv_tokens, longest);
}

static void note_job(const Study *study, Strings *notes)
{
    Buffer text = {0};
    Error error;
    job_rewrite(study, &text, notes, &error);
    buffer_free(&text);
}

char *export_left_out(const char *format, const Study *study)
{
    const Exporter *exporter = find_exporter(format);
    bool launches = exporter && exporter->write == export_command;
    int target = launches ? launch_target(study) : exporter ? exporter->target : TARGET_NONE;
    const Framework *framework = framework_of(target);
    Strings notes = {0};
    ChosenStudy chosen;
    if (exporter && exporter->write == export_job)
        note_job(study, &notes);
    study = study_as_chosen(study, &chosen);
    if (launches)
        launch_list_notes(study, &notes);
    else if (target == TARGET_VLLM)
        note_length(study, &notes);
    if (launches || framework->describes_job)
        note_settings(target, study, launches, &notes);
    if (target == TARGET_DEEPSPEED && study->prediction->rank_count > 1)
        strings_add(&notes, "its JSON has no pipeline: give PipelineModule the stages yourself");
    if (target == TARGET_TORCHTITAN && study->setup->settings.recompute == RECOMPUTE_FULL)
        strings_add(&notes, "import FullAC from torchtitan.distributed.activation_checkpoint");
    note_features(framework, study->setup->model, &notes);
    char *note = notes.count ? strings_join(&notes, "; ") : NULL;
    settings_free(&chosen.setup.settings);
    strings_free(&notes);
    return note;
}
