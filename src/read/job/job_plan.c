#include "read/job/job_plan.h"

#include "base/alloc.h"
#include "base/text.h"
#include "framework/layout.h"
#include "framework/option_names.h"
#include "framework/target.h"
#include "hardware/device_name.h"
#include "hardware/gpu.h"
#include "read/job/job_cuts.h"
#include "read/job/job_warnings.h"
#include "read/job/run.h"

#include <math.h>

/* The ranks that the user's own cuts make, or 0. */
static int given_ranks(const Settings *given, const Model *model, double chunks)
{
    Plan plan = plan_new(model->layer_count);
    Counts sizes = counts_of(given->split);
    int mtp, stages = given->layout && layout_read(given->layout, model, &plan, &mtp, NULL)
                          ? plan.stage_count
                          : sizes.count;
    free(sizes.items);
    plan_free(&plan);
    chunks = given->chunks ? given->chunks : fmax(1, chunks);
    return given->stages ? given->stages
                         : (int)(fmod(stages, chunks) == 0 ? stages / chunks : stages);
}

/* `alone` is what the files say. With `only_open`, only what that leaves unknown is preset. */
static void preset_given(Import *import, const Settings *given, const Model *model,
                         const Import *alone, bool only_open)
{
    Counts replicas = counts_of(given->replicas);
    for (int id = 0; id < SETTING_COUNT; id++) {
        bool is_ranks = id == SET_STAGES;
        Label key = is_ranks ? label_of("ranks") : setting_key(id);
        double value = is_ranks ? given_ranks(given, model, import_value(alone, "chunks"))
                       : id == SET_REPLICAS ? (replicas.count ? replicas.items[0] : 0)
                       : setting_table[id].type < VALUE_TEXT ? setting_number(given, id)
                                                             : NAN;
        const Variable *own = import_variable(alone, key.text);
        bool open = id == SET_OUTPUT_LEN || (id == SET_GPUS && !own) ||
                    (own && own->option && own->option->unknown);
        if ((is_ranks ? value > 0 : setting_given(given, id) && !isnan(value)) &&
            (!only_open || open))
            import_preset(import, key.text, value);
    }
    free(replicas.items);
    bool one_chunk = given->schedule == SCHEDULE_GPIPE || given->schedule == SCHEDULE_1F1B;
    bool interleaves =
        given->schedule == SCHEDULE_INTERLEAVED && !(import_value(alone, "chunks") > 1);
    if (!only_open && (one_chunk || interleaves) && !setting_given(given, SET_CHUNKS))
        import_preset(import, "chunks", interleaves ? 2 : 1);
}

static void give(Settings *settings, SettingId id, const char *text)
{
    if (setting_set(settings, id, text, NULL))
        settings->origin[id] = ORIGIN_IMPORTED;
}

static bool take_variables(const Import *import, const Settings *given, Settings *settings,
                           Error *error)
{
    for (int id = 0; id < SETTING_COUNT; id++) {
        const Setting *setting = &setting_table[id];
        const Variable *variable = import_variable(import, setting_key(id).text);
        if (!variable || isnan(variable->value) || setting->type >= VALUE_TEXT ||
            setting_given(given, id) || id == SET_GPUS)
            continue;
        Label text = setting_label(id, variable->value);
        Error cause;
        if (!setting_set(settings, id, text.text, &cause))
            return variable->option && variable->option->line
                       ? fail(error, "line %d: %s: %s", variable->option->line,
                              variable->option->name, cause.message)
                       : fail(error, "%s", cause.message);
        settings->origin[id] = ORIGIN_IMPORTED;
    }
    return true;
}

/* What only follows from the job's schedule must change with that. */
static void free_overlap(const JobSources *job, const Import *import, const Settings *given,
                         Settings *settings)
{
    int chunks = (int)fmax(1, import_value(import, "chunks"));
    if (settings->origin[SET_OVERLAP] == ORIGIN_IMPORTED && !setting_given(given, SET_TARGET) &&
        settings->overlap == target_overlaps(job->target, chunks))
        setting_forget(settings, SET_OVERLAP);
}

static void take_gpus(const JobSources *job, const Import *import, const Settings *given,
                      Document *document)
{
    Strings *warnings = &document->model->warnings;
    double named = import_value(import, "gpus"), ranks = import_value(import, "ranks"),
           replicas = import_value(import, "replicas");
    double needed = fmax(1, import_value(import, "tp")) * fmax(1, import_value(import, "cp")) *
                    ranks * replicas;
    bool open = isnan(named) && isnan(import_value(import, "stated_replicas")) &&
                !setting_given(given, SET_REPLICAS) &&
                framework_of(job->target)->import->fills_gpus;
    if (named < needed && !setting_given(given, SET_GPUS))
        strings_add(warnings,
                    "the job names %.0f GPUs, but its degrees need %.0f, so that many are planned",
                    named, needed);
    else if (open && job->all.gpus_unknown)
        strings_add(warnings,
                    "the number of GPUs depends on %s: --gpus or --define supplies it; the least, "
                    "%.0f, is planned",
                    job->all.gpus_unknown, needed);
    else if (open)
        strings_add(warnings,
                    "the job does not say on how many GPUs it runs: --gpus supplies that; the "
                    "least, %.0f, is planned",
                    needed);
    give(&document->settings, SET_GPUS, format_exact(fmax(named, needed)).text);
}

/* Without a name, the oldest usual one that can run the job. */
static void take_gpu_kind(const JobSources *job, const Settings *given, Document *document)
{
    Settings *settings = &document->settings;
    const char *name = *job->measured.gpu_name ? job->measured.gpu_name : job->all.gpu_name;
    Gpu gpu;
    if (setting_given(given, SET_GPU) || setting_given(given, SET_HARDWARE) ||
        setting_given(settings, SET_GPU) || settings->hardware)
        return;
    if (name && gpu_identify(name, &gpu)) {
        give(settings, SET_GPU, gpu.name.text);
        return;
    }
    DtypeId matmul = setting_given(given, SET_MATMUL) ? given->matmul : settings->matmul;
    const char *usual = dtypes[matmul].block_scaled ? "B200"
                        : matmul == DTYPE_FP8       ? "H100"
                                                    : DEFAULT_GPU;
    if (!text_equal(usual, DEFAULT_GPU))
        give(settings, SET_GPU, usual);
    strings_add(&document->model->warnings,
                "the job does not name a GPU of the catalog, so %s is planned; --gpu or --hardware "
                "names another",
                usual);
}

char *job_plan_record(const JobSources *job, const Settings *given, const Model *model,
                      Strings *warnings, Error *error)
{
    Import alone = {job->target, job->dialect}, filled = alone;
    Plan plan;
    char *text = NULL;
    job_preset_model(&alone, model);
    import_read(&alone, &job->all, NULL);
    preset_given(&filled, given, model, &alone, true);
    Strings unmodeled = {0};
    import_list_unmodeled(job->target, &job->all, &unmodeled);
    import_preset(&filled, "unmodeled", unmodeled.count);
    strings_free(&unmodeled);
    if (job_read_cuts(job, model, &filled, &plan, error))
        text = run_describe(&(RunSources){.name = job->name,
                                          .log_name = job->log_name,
                                          .crlf = job->crlf,
                                          .import = &filled,
                                          .plan = &plan,
                                          .measured = job->log_name ? &job->measured : NULL});
    strings_add_all(warnings, &filled.warnings);
    if (text && job->name && job->log_name)
        job_warn_of_other_log(job, &filled, warnings);
    plan_free(&plan);
    import_free(&filled);
    import_free(&alone);
    return text;
}

bool job_plan_apply(const JobSources *job, const Settings *given, Document *document, Error *error)
{
    Settings *settings = &document->settings;
    Import alone = {job->target, job->dialect}, import = alone;
    Model *model = document->model;
    char *run = job_plan_record(job, given, model, &model->warnings, error);
    job_preset_model(&alone, model);
    import_read(&alone, &job->all, NULL);
    preset_given(&import, given, model, &alone, false);
    plan_free(&document->plan);
    bool ok = run && job_read_cuts(job, model, &import, &document->plan, error) &&
              (take_variables(&import, given, settings, error) ||
               fail_at(error, "%s", job_sources_name(job)));
    if (ok) {
        give(settings, SET_TARGET, setting_choice(SET_TARGET, job->target));
        give(settings, SET_ENGINE, setting_choice(SET_ENGINE, framework_of(job->target)->engine));
        give(settings, SET_RUN_TEXT, run);
        if (job->text)
            give(settings, SET_JOB_TEXT, job->text);
        free_overlap(job, &import, given, settings);
        take_gpus(job, &import, given, document);
        take_gpu_kind(job, given, document);
        job_warn(job, &import, given, &model->warnings);
        strings_add_all(&document->model->files, &job->files);
    }
    free(run);
    import_free(&alone);
    import_free(&import);
    return ok;
}
