#include "export/job.h"

#include "base/alloc.h"
#include "base/text.h"
#include "export/as_launch.h"
#include "export/job_edits.h"
#include "framework/target.h"
#include "launch/diff.h"
#include "read/job/job_plan.h"

typedef struct {
    const Study *study;
    JobSources job;
    Launch launch;
    Strings variables;
    Strings changed; /* from the run, which the file must be made to say */
} Rewriter;

/* One try, and what the file then still says otherwise. */
typedef struct {
    Buffer text;
    Strings by_hand, unsaid;
} Draft;

static void draft_free(Draft *draft)
{
    buffer_free(&draft->text);
    strings_free(&draft->by_hand);
    strings_free(&draft->unsaid);
}

/* A server's file has only its own share of the replicas. */
static Strings list_changes(const JobRun *run, const Launch *launch)
{
    Launch server = *launch;
    Plan plan = plan_copy(launch->plan);
    plan_set_replicas(&plan, launch->server_replicas);
    server.plan = &plan;
    Strings changes = run_changes(run, &server);
    plan_free(&plan);
    return changes;
}

/* Reads the draft as a job. Where that leaves a value open, the plan's stands in. */
static void find_unsaid(const Rewriter *rewriter, Draft *draft)
{
    const Launch *launch = &rewriter->launch;
    Settings given = *launch->settings;
    setting_give(&given, SET_GPUS, launch->server_gpus);
    JobSources job = {0};
    Strings refusals = {0};
    Error error;
    char *text = job_sources_add_text(&job, rewriter->job.name, buffer_text(&draft->text),
                                      given.define, &error) &&
                         job_sources_join(&job, given.define, &error)
                     ? job_plan_record(&job, &given, launch->model, &refusals, &error)
                     : NULL;
    JobRun run = run_parse(text);
    Strings left = list_changes(&run, launch);
    for (int i = 0; i < left.count; i++)
        if (strings_find(&rewriter->changed, left.items[i]) >= 0 ||
            text_equal(left.items[i], "layout"))
            strings_add(&draft->unsaid, "%s", left.items[i]);
    if (refusals.count && rewriter->changed.count)
        strings_add_once(&draft->unsaid, "layout");
    strings_free(&left);
    strings_free(&refusals);
    run_free(&run);
    job_sources_free(&job);
    free(text);
}

static Draft try_edits(const Rewriter *rewriter, const JobEdits *edits)
{
    Draft draft = {0};
    launch_edit(rewriter->job.name, rewriter->job.text, &rewriter->variables, edits->items,
                edits->count, &draft.text, &draft.by_hand, NULL);
    find_unsaid(rewriter, &draft);
    return draft;
}

/* Leaves out each edit without which the file says as much. */
static Draft least_edits(const Rewriter *rewriter, bool laid_out)
{
    Launch launch = rewriter->launch;
    Strings changed = {0};
    for (int i = 0; i < rewriter->changed.count; i++)
        if (!text_equal(rewriter->changed.items[i], "layout"))
            strings_add(&changed, "%s", rewriter->changed.items[i]);
    if (laid_out)
        strings_add(&changed, "layout");
    launch.unsplit = !laid_out;
    JobEdits edits = job_edits_list(&rewriter->job, &launch, &changed);
    Draft best = try_edits(rewriter, &edits);
    for (int i = edits.count - 1; i >= 0; i--) {
        if (!edits.optional[i])
            continue;
        JobEdits fewer = {COPY(edits.items, edits.count), COPY(edits.optional, edits.count),
                          edits.count};
        job_edits_remove(&fewer, i);
        Draft draft = try_edits(rewriter, &fewer);
        bool needless =
            draft.unsaid.count <= best.unsaid.count && draft.by_hand.count >= best.by_hand.count;
        draft_free(needless ? &best : &draft);
        if (needless) {
            best = draft;
            job_edits_remove(&edits, i);
        }
        job_edits_free(&fewer);
    }
    strings_add_all(&best.by_hand, &edits.by_hand);
    job_edits_free(&edits);
    strings_free(&changed);
    return best;
}

/* The cuts are written out only if the file has them so, or its own way would cut elsewhere. */
static Draft best_draft(const Rewriter *rewriter)
{
    const Strings *changed = &rewriter->changed;
    bool recut = strings_find(changed, "layout") >= 0 || strings_find(changed, "mtp") >= 0;
    if (*run_source(rewriter->study->run, "layout").text && recut)
        return least_edits(rewriter, true);
    Draft draft = least_edits(rewriter, false);
    if (strings_find(&draft.unsaid, "layout") < 0 || !changed->count)
        return draft;
    draft_free(&draft);
    return least_edits(rewriter, true);
}

static void tell_rest(const Rewriter *rewriter, const Draft *draft, Strings *notes)
{
    const LaunchFile *file = &rewriter->job.own;
    int servers = rewriter->study->prediction->gpus / rewriter->launch.server_gpus;
    char *unsaid = strings_join(&draft->unsaid, ", ");
    strings_add_all(notes, &draft->by_hand);
    if (servers > 1)
        strings_add(notes, "this is one of %d servers, of %d GPUs each, that share the requests",
                    servers, rewriter->launch.server_gpus);
    if (draft->unsaid.count && !draft->by_hand.count && rewriter->changed.count)
        strings_add(notes, "the file cannot be made to say the plan's %s: tell %s yourself", unsaid,
                    framework_of(rewriter->job.target)->name);
    if (strings_find(&rewriter->changed, "gpus") >= 0 &&
        (!file->gpus_per_node || file->gpus_unknown))
        strings_add(notes, "start it on %d GPUs", rewriter->launch.server_gpus);
    free(unsaid);
}

static void put_lines(const char *text, bool crlf, Buffer *out)
{
    for (const char *c = text; *c; c++) {
        if (*c == '\n' && crlf)
            buffer_putc(out, '\r');
        buffer_putc(out, *c);
    }
}

bool export_job(const Study *study, Buffer *out, Strings *notes, Error *error)
{
    const Settings *settings = &study->setup->settings;
    const JobRun *run = study->run;
    if (!settings->job_text || !run->name || !run->target)
        return fail_usage(error, "export job needs a launch file: open one, or name it with --job");
    Rewriter rewriter = {.study = study, .launch = launch_of_server(study, run->target)};
    Launch *launch = &rewriter.launch;
    bool ok = target_check(run->target, launch->model, settings, launch->plan, launch->microbatches,
                           error) &&
              job_sources_add_text(&rewriter.job, run->name, settings->job_text, settings->define,
                                   error) &&
              job_sources_join(&rewriter.job, settings->define, error);
    if (ok) {
        launch->dialect = rewriter.job.dialect;
        rewriter.variables = job_variables(settings->define);
        rewriter.changed = list_changes(run, launch);
        /* A file that names too few GPUs cannot give other replicas without more. */
        if (run_gpus(run) != launch->server_gpus ||
            (strings_find(&rewriter.changed, "replicas") >= 0 &&
             run_value(run, "gpus") < launch->server_gpus))
            strings_add(&rewriter.changed, "gpus");
        Draft draft = best_draft(&rewriter);
        put_lines(buffer_text(&draft.text), run->crlf, out);
        tell_rest(&rewriter, &draft, notes);
        draft_free(&draft);
    }
    strings_free(&rewriter.changed);
    strings_free(&rewriter.variables);
    job_sources_free(&rewriter.job);
    return ok;
}

void job_diff(const Study *study, const char *exported, Buffer *out)
{
    Buffer plain = {0};
    size_t start = out->length;
    for (const char *c = exported; *c; c++)
        if (*c != '\r')
            buffer_putc(&plain, *c);
    launch_diff(study->setup->settings.job_text, buffer_text(&plain), out);
    if (out->length == start)
        buffer_puts(out, "Nothing in the file changes.\n");
    buffer_free(&plain);
}
