#include "read/job/run.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "framework/options.h"
#include "settings/mesh.h"

#include <math.h>

static const struct {
    const char *key;
    size_t offset;
} figures[] = {{"step_ms", offsetof(Measured, step_ms)},
               {"kv_tokens", offsetof(Measured, kv_tokens)},
               {"weight_bytes", offsetof(Measured, weight_bytes)}};

static double replica_gpus(const Import *import)
{
    return fmax(1, import_value(import, "tp")) * fmax(1, import_value(import, "cp"));
}

/* GPUs are numbered with the pipeline's rank outermost. */
static int pipeline_rank(const RunSources *sources, int gpu)
{
    const Import *import = sources->import;
    double rank = floor(gpu / (replica_gpus(import) * import_value(import, "replicas")));
    return (int)fmin(rank, import_value(import, "ranks") - 1);
}

static void put_ranks(JsonWriter *json, const RunSources *sources)
{
    const Measured *measured = sources->measured;
    json_open_array(json, "ranks");
    for (int i = 0; i < measured->rank_count;) {
        RankMemory most = {pipeline_rank(sources, measured->ranks[i].rank), NAN, NAN};
        for (; i < measured->rank_count &&
               pipeline_rank(sources, measured->ranks[i].rank) == most.rank;
             i++) {
            most.allocated_bytes = fmax(most.allocated_bytes, measured->ranks[i].allocated_bytes);
            most.reserved_bytes = fmax(most.reserved_bytes, measured->ranks[i].reserved_bytes);
        }
        json_open_object(json, NULL);
        json_put_number(json, "rank", most.rank);
        json_put_number(json, "allocated_bytes", round(most.allocated_bytes));
        json_put_number(json, "reserved_bytes", round(most.reserved_bytes));
        json_close_object(json);
    }
    json_close_array(json);
}

static void put_measured(JsonWriter *json, const RunSources *sources)
{
    const Import *import = sources->import;
    Measured measured = *sources->measured;
    double gpus =
        replica_gpus(import) * import_value(import, "replicas") * import_value(import, "ranks");
    double tokens = import_value(import, "global_batch") * import_value(import, "seq_len");
    if (isnan(measured.step_ms))
        measured.step_ms = 1000 * tokens / gpus / measured.tokens_per_gpu_s;
    for (int i = 0; i < COUNT_OF(figures); i++)
        json_put_number(json, figures[i].key, *(double *)((char *)&measured + figures[i].offset));
    json_put_number(json, "steps", (double)measured.steps);
    put_ranks(json, sources);
    if (!measured.out_of_memory)
        return;
    json_put_number(json, "oom_line", (double)measured.oom_line);
    json_put_number(json, "oom_gpu", measured.oom_rank);
    json_put_number(json, "oom_rank",
                    measured.oom_rank < 0 ? -1 : pipeline_rank(sources, measured.oom_rank));
}

char *run_describe(const RunSources *sources)
{
    const Import *import = sources->import;
    Buffer text = {0};
    JsonWriter json = {&text};
    char *split = plan_split_text(sources->plan);
    json_open_object(&json, NULL);
    json_put_string(&json, "name", sources->name);
    json_put_string(&json, "log", sources->log_name);
    json_put_string(&json, "target", setting_choice(SET_TARGET, import->target));
    json_put_flag(&json, "crlf", sources->crlf);
    json_put_string(&json, "split", split);
    json_open_object(&json, "values");
    for (const Variable *variable = import->variables; variable < import->variables + import->count;
         variable++)
        if (!isnan(variable->value))
            json_put_number(&json, variable->name, variable->value);
    json_close_object(&json);
    json_open_object(&json, "lines");
    for (const Variable *variable = import->variables; variable < import->variables + import->count;
         variable++)
        if (variable->option)
            json_put_number(&json, variable->name, variable->option->line);
    json_close_object(&json);
    if (sources->measured)
        put_measured(&json, sources);
    json_close_object(&json);
    free(split);
    return buffer_take(&text);
}

static int whole_number(const Json *object, const char *key)
{
    return (int)fmax(-1, fmin(json_number(object, key, -1), 1e9));
}

JobRun run_parse(const char *text)
{
    JobRun run = {.json = text ? json_parse("run", text, text, NULL, NULL) : NULL};
    Measured *measured = &run.measured;
    run.name = json_string(run.json, "name", NULL);
    run.log_name = json_string(run.json, "log", NULL);
    run.crlf = json_flag(run.json, "crlf", false);
    for (int target = 0; target < TARGET_COUNT; target++)
        if (framework_of(target)->import &&
            text_equal(setting_choice(SET_TARGET, target), json_string(run.json, "target", "")))
            run.target = target;
    for (int i = 0; i < COUNT_OF(figures); i++)
        *(double *)((char *)measured + figures[i].offset) =
            json_number(run.json, figures[i].key, NAN);
    measured->steps = whole_number(run.json, "steps");
    measured->oom_line = whole_number(run.json, "oom_line");
    measured->out_of_memory = measured->oom_line >= 0;
    measured->oom_rank = whole_number(run.json, "oom_gpu");
    const Json *ranks = json_get(run.json, "ranks");
    for (int i = 0; i < json_count(ranks); i++) {
        const Json *rank = json_item(ranks, i);
        APPEND(measured->ranks, measured->rank_count,
               (RankMemory){whole_number(rank, "rank"), json_number(rank, "allocated_bytes", NAN),
                            json_number(rank, "reserved_bytes", NAN)});
    }
    return run;
}

void run_free(JobRun *run)
{
    json_free(run->json);
    free(run->measured.ranks);
    *run = (JobRun){0};
}

double run_value(const JobRun *run, const char *name)
{
    return json_number(json_get(run->json, "values"), name, NAN);
}

double run_gpus(const JobRun *run)
{
    return fmax(1, run_value(run, "tp")) * fmax(1, run_value(run, "cp")) * run_value(run, "ranks") *
           run_value(run, "replicas");
}

/* The length of answers is no part of how a server is launched. */
static bool differs(const JobRun *run, const Launch *launch, SettingId id)
{
    const Settings *settings = launch->settings;
    const Setting *setting = &setting_table[id];
    double before = run_value(run, setting_key(id).text);
    if (id == SET_GLOBAL_BATCH)
        return before > 0 && before != (double)settings->microbatch_size * launch->microbatches *
                                           launch->plan->replicas[0];
    if (id == SET_OUTPUT_LEN)
        return false;
    if (!setting->of_job && id != SET_SCHEDULE && id != SET_CHUNKS && id != SET_MICROBATCH_SIZE &&
        id != SET_OVERLAP)
        return false;
    if (setting->type >= VALUE_TEXT || isnan(before))
        return setting_changed(settings, id) && settings->origin[id] != ORIGIN_IMPORTED;
    return before != setting_number(settings, id) || settings->lists[id];
}

Strings run_changes(const JobRun *run, const Launch *launch)
{
    Strings names = {0};
    for (int id = 0; id < SETTING_COUNT; id++)
        if (differs(run, launch, id))
            strings_add(&names, "%s", setting_key(id).text);
    if (run_value(run, "ranks") != launch->ranks)
        strings_add(&names, "ranks");
    if (run_value(run, "replicas") != launch->plan->replicas[0])
        strings_add(&names, "replicas");
    char *split = plan_split_text(launch->plan);
    if (!text_equal(split, json_string(run->json, "split", NULL)))
        strings_add(&names, "layout");
    free(split);
    return names;
}

Label run_source(const JobRun *run, const char *key)
{
    int line = whole_number(json_get(run->json, "lines"), key);
    const char *name = line > 0 || !run->log_name ? run->name : run->log_name;
    if (line < 0 || !name)
        return isnan(run_value(run, key)) || text_starts(key, "gpus")
                   ? NO_LABEL
                   : label_of("%s's default", framework_of(run->target)->name);
    return line ? label_of("%.30s:%d", file_base_name(name), line)
                : label_of("%.30s", file_base_name(name));
}

RankMemory run_rank_memory(const JobRun *run, int rank)
{
    RankMemory most = {rank, NAN, NAN};
    for (const RankMemory *own = run->measured.ranks;
         own < run->measured.ranks + run->measured.rank_count; own++)
        if (rank < 0 || own->rank == rank) {
            most.allocated_bytes = fmax(most.allocated_bytes, own->allocated_bytes);
            most.reserved_bytes = fmax(most.reserved_bytes, own->reserved_bytes);
        }
    return most;
}

int run_full_rank(const JobRun *run)
{
    return whole_number(run->json, "oom_rank");
}
