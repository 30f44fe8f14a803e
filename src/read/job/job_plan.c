#include "read/job/job_plan.h"

#include "base/alloc.h"
#include "base/text.h"
#include "framework/layout.h"
#include "framework/option_names.h"
#include "framework/target.h"
#include "hardware/device_name.h"
#include "hardware/gpu.h"
#include "model/blocks.h"
#include "parts/part.h"
#include "read/job/run.h"

#include <math.h>

static void preset_model(Import *import, const Model *model)
{
    import_preset(import, "blocks", blocks_in_model(model));
    import_preset(import, "idle_blocks", model->idle_blocks);
    import_preset(import, "experts", parts_model_dimension(model, "experts"));
    import_preset(import, "max_positions", parts_model_dimension(model, "max_positions"));
}

static bool check_counts(const Counts *blocks, const Model *model, Error *error)
{
    long sum = 0;
    for (int s = 0; s < blocks->count; s++) {
        if (blocks->items[s] < (s > 0 && s + 1 < blocks->count))
            return fail(error, "its split leaves stage %d with no block", s);
        sum += blocks->items[s];
    }
    return sum == blocks_in_model(model) ||
           fail(error, "its split has %ld blocks, but the model has %d", sum,
                blocks_in_model(model));
}

static void settle(Import *import, const char *name, double value)
{
    if (import_value(import, name) != value && !(isnan(import_value(import, name)) && value == 1))
        import_preset(import, name, value);
}

/* The file's own cuts hold only for its own number of stages. Where it gives no ranks, they do. */
static bool take_cuts(Import *import, const Counts *blocks, const Model *model, Plan *plan)
{
    const Variable *ranks = import_variable(import, "ranks"),
                   *chunks = import_variable(import, "chunks");
    double own_ranks = ranks->preset || ranks->option ? ranks->value : blocks->count;
    double own_chunks = chunks && chunks->preset ? chunks->value : floor(blocks->count / own_ranks);
    bool overridden = ranks->preset || (chunks && chunks->preset);
    Error cause;
    if (!(own_ranks * own_chunks == blocks->count ||
          fail(&cause, "its split has %d stages, which %.0f ranks cannot share", blocks->count,
               own_ranks)) ||
        !check_counts(blocks, model, &cause)) {
        if (!overridden)
            strings_add_once(&import->warnings,
                             "%s, which %s would refuse; its usual split is planned", cause.message,
                             framework_of(import->target)->name);
        return false;
    }
    blocks_cut(model, blocks->items, blocks->count, plan);
    settle(import, "ranks", own_ranks);
    settle(import, "chunks", own_chunks);
    return true;
}

static bool cut(Import *import, const Model *model, Plan *plan, Error *error)
{
    SplitReader *read_split = framework_of(import->target)->import->read_split;
    double stages = import_value(import, "ranks") * fmax(1, import_value(import, "chunks"));
    if (!(stages >= 1 && stages <= model->layer_count && stages == floor(stages)))
        return fail(error, "%g stages cannot be made of the model's %d layers", stages,
                    model->layer_count);
    Counts blocks = {0};
    bool ok =
        (!read_split || !blocks_in_model(model) || read_split(import, model, &blocks, error)) &&
        ((blocks.count && take_cuts(import, &blocks, model, plan)) ||
         target_default_split(import->target, model, (int)stages, plan, error));
    free(blocks.items);
    return ok;
}

static bool read_plan(const JobSources *job, const Model *model, Import *import, Plan *plan,
                      Error *error)
{
    *plan = plan_new(model->layer_count);
    preset_model(import, model);
    /* The stages may follow from the split, and the rest from the stages; so it is read twice. */
    if (!import_read(import, &job->all, error) || !cut(import, model, plan, error) ||
        !import_read(import, &job->all, error))
        return fail_at(error, "%s", job_sources_name(job));
    plan_set_replicas(plan, (int)fmin(import_value(import, "replicas"), MAX_GPUS));
    return true;
}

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
    if (!only_open && one_chunk && !setting_given(given, SET_CHUNKS))
        import_preset(import, "chunks", 1);
}

static void give(Settings *settings, SettingId id, const char *text)
{
    if (setting_set(settings, id, text, NULL))
        settings->origin[id] = ORIGIN_IMPORTED;
}

/* A number that is none of its choices is left for setting_set() to refuse. */
static Label choice_label(SettingId id, double value)
{
    for (int choice = 0; setting_choice(id, choice); choice++)
        if (choice == value)
            return label_of("%s", setting_choice(id, choice));
    return format_exact(value);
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
        Label text =
            setting->choices ? choice_label(id, variable->value) : format_exact(variable->value);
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

static void warn_of_unknowns(const Import *import, Strings *warnings)
{
    for (const Variable *variable = import->variables; variable < import->variables + import->count;
         variable++) {
        const LaunchOption *option = variable->option;
        SettingId id = SET_STAGES;
        if (!option || !option->unknown || variable->preset ||
            text_equal(variable->name, "tokenizer") || text_equal(variable->name, "model"))
            continue;
        bool is_setting =
            text_equal(variable->name, "ranks") || setting_find(variable->name, &id, NULL);
        const char *inner = option->unknown + (*option->unknown == '$');
        char *how = text_format("%s%s%s--define %s=VALUE", is_setting ? "--" : "",
                                is_setting ? setting_table[id].name : "", is_setting ? " or " : "",
                                *option->unknown == '$' && *inner != '(' ? inner : option->name);
        bool told = false;
        for (const Variable *other = import->variables; other < variable; other++)
            told |= other->option == option && !other->preset;
        if (!told)
            strings_add(warnings,
                        "line %d: %s depends on %.60s, so a default stands in; %s supplies it",
                        option->line, option->name, option->unknown, how);
        free(how);
    }
}

static void warn_of_requests(const JobSources *job, const Settings *given, Strings *warnings)
{
    if (!framework_of(job->target)->import->fills_gpus && !setting_given(given, SET_SEQ_LEN) &&
        !setting_given(given, SET_OUTPUT_LEN))
        strings_add(warnings, "a server's options do not say what requests it gets, so the longest "
                              "prompt is planned, with no answer; --seq-len and --output-len say");
}

static void warn_of_options(const JobSources *job, Strings *warnings)
{
    Strings names = {0};
    import_list_unmodeled(job->target, &job->all, &names);
    char *list = strings_join(&names, ", ");
    if (names.count)
        strings_add(warnings, "these options bear on time or memory, and are not modeled: %s",
                    list);
    strings_add_all(warnings, &job->all.warnings);
    free(list);
    strings_free(&names);
}

/* A log of another run cannot be compared with this job. */
static void warn_of_other_log(const JobSources *job, const Import *alone, Strings *warnings)
{
    static const char *const names[] = {"tp",           "cp",     "ep", "ranks", "microbatch_size",
                                        "global_batch", "seq_len"};
    Import logged = {job->target, import_dialect(job->target, &job->logged)};
    import_read(&logged, &job->logged, NULL);
    for (int i = 0; i < COUNT_OF(names); i++) {
        const Variable *theirs = import_variable(&logged, names[i]);
        double ours = import_value(alone, names[i]);
        if (theirs && theirs->option && theirs->value > 0 && ours > 0 && theirs->value != ours)
            strings_add(warnings, "the log is of another run: its %s is %.0f, and the job's %.0f",
                        names[i], theirs->value, ours);
    }
    import_free(&logged);
}

char *job_plan_record(const JobSources *job, const Settings *given, const Model *model,
                      Strings *warnings, Error *error)
{
    Import alone = {job->target, job->dialect}, filled = alone;
    Plan plan;
    char *text = NULL;
    preset_model(&alone, model);
    import_read(&alone, &job->all, NULL);
    preset_given(&filled, given, model, &alone, true);
    Strings unmodeled = {0};
    import_list_unmodeled(job->target, &job->all, &unmodeled);
    import_preset(&filled, "unmodeled", unmodeled.count);
    strings_free(&unmodeled);
    if (read_plan(job, model, &filled, &plan, error))
        text = run_describe(&(RunSources){.name = job->name,
                                          .log_name = job->log_name,
                                          .crlf = job->crlf,
                                          .import = &filled,
                                          .plan = &plan,
                                          .measured = job->log_name ? &job->measured : NULL});
    strings_add_all(warnings, &filled.warnings);
    if (text && job->name && job->log_name)
        warn_of_other_log(job, &filled, warnings);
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
    preset_model(&alone, model);
    import_read(&alone, &job->all, NULL);
    preset_given(&import, given, model, &alone, false);
    plan_free(&document->plan);
    bool ok = run && read_plan(job, model, &import, &document->plan, error) &&
              (take_variables(&import, given, settings, error) ||
               fail_at(error, "%s", job_sources_name(job)));
    if (ok) {
        give(settings, SET_TARGET, setting_choice(SET_TARGET, job->target));
        give(settings, SET_ENGINE, setting_choice(SET_ENGINE, framework_of(job->target)->engine));
        give(settings, SET_RUN_TEXT, run);
        if (job->text)
            give(settings, SET_JOB_TEXT, job->text);
        take_gpus(job, &import, given, document);
        take_gpu_kind(job, given, document);
        warn_of_requests(job, given, &model->warnings);
        warn_of_unknowns(&import, &document->model->warnings);
        warn_of_options(job, &document->model->warnings);
        strings_add_all(&document->model->files, &job->files);
    }
    free(run);
    import_free(&alone);
    import_free(&import);
    return ok;
}
