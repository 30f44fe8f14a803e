#include "export/explain.h"

#include "base/alloc.h"
#include "base/text.h"
#include "export/measured.h"
#include "export/serving_text.h"
#include "export/summary.h"
#include "framework/target.h"

#include <ctype.h>
#include <math.h>

enum { MOST_CUTS = 16 };
/* Of the time limit: for moving the cuts, and for each new set of them. */
static const double SHARE_MOVES = 0.5, SHARE_EACH = 0.05;

/* In ms for a step or, where there is none, for a token or a micro-batch. */
static Label share_label(const Prediction *prediction, double share_ms)
{
    return format_duration(share_ms * prediction_pace_ms(prediction) / prediction->period_ms);
}

static double computing_ms(const RankPrediction *rank)
{
    return rank->compute_share_ms - groups_ms(rank->collective_share_ms);
}

static void explain_rank(const Study *study, Buffer *out)
{
    const Prediction *prediction = study->prediction;
    const RankPrediction *rank = &prediction->ranks[prediction->limit_at];
    const char *what = prediction_decodes(prediction) ? "token"
                       : isnan(prediction->step_ms)   ? "micro-batch"
                                                      : "step";
    double mean_ms = 0;
    for (int r = 0; r < prediction->rank_count; r++)
        mean_ms += computing_ms(&prediction->ranks[r]) / prediction->rank_count;
    buffer_printf(out, "  The busiest is %s: for each %s it computes for %s",
                  prediction_rank_name(prediction, prediction->limit_at).text, what,
                  share_label(prediction, computing_ms(rank)).text);
    if (prediction->rank_count > 1)
        buffer_printf(out, " (the mean is %s)", share_label(prediction, mean_ms).text);
    for (GroupId group = 0; group < GROUP_COUNT; group++)
        if (rank->collective_share_ms[group] > 0)
            buffer_printf(out, ", waits for %s communication for %s", mesh_group_name(group),
                          share_label(prediction, rank->collective_share_ms[group]).text);
    if (rank->link_share_ms > 0)
        buffer_printf(out, ", is held up by transfers for %s",
                      share_label(prediction, rank->link_share_ms).text);
    if (rank->sync_share_ms > 0)
        buffer_printf(
            out, ", and takes %s to %s its %s of weights",
            share_label(prediction, rank->sync_share_ms).text,
            rank->placement.replicas > 1 ? "sync" : "update",
            format_size(rank->load.trained_parameters * memory_parameter_bytes(study->setup).weight)
                .text);
    buffer_puts(out, ".\n");
    if (prediction->limit == LIMIT_COLLECTIVE)
        buffer_printf(out, "  Every layer waits for it: lower %s, or give its GPUs faster links.\n",
                      prediction->limit_group == GROUP_SHARDS ? "zero or shard-group"
                      : prediction->limit_group == GROUP_HOST
                          ? "offload-layers"
                          : mesh_group_name(prediction->limit_group));
    if (prediction->limit == LIMIT_SYNC && rank->placement.replicas > 1)
        buffer_puts(out, "  Replicas pay for weights: give the layers that hold most of them a "
                         "stage with fewer.\n");
    if (!isnan(prediction->step_ms) && prediction->rank_count > 1)
        buffer_printf(out,
                      "  It waits for the other %.0f%% of the step, as %d micro-batches fill and "
                      "drain %d ranks.\n",
                      100 * fmax(0, 1 - rank->busy_ms / prediction->period_ms),
                      prediction->microbatches, prediction->rank_count);
}

void explain_limit(const Study *study, Buffer *out)
{
    const Prediction *prediction = study->prediction;
    buffer_printf(out, "What limits this plan: %s\n", prediction_limit(prediction).text);
    if (!(prediction->period_ms > 0))
        return;
    if (prediction_decodes(prediction))
        serving_explain(study, out);
    if (prediction->limit == LIMIT_LINK && !prediction_decodes(prediction)) {
        const StagePrediction *stage = &prediction->stages[prediction->limit_at];
        buffer_printf(out,
                      "  Cut %d carries %s for each micro-batch, which takes %s. Cut where less is "
                      "sent, or replicate the stages on both sides.\n",
                      prediction->limit_at + 1, format_size(stage->traffic.bytes).text,
                      format_duration(stage->transfer.send_ms).text);
    } else {
        explain_rank(study, out);
    }
    buffer_printf(out, "  The %d GPU%s in use compute%s %.0f%% of the time", prediction->gpus,
                  text_plural(prediction->gpus), prediction->gpus == 1 ? "s" : "",
                  100 * (1 - prediction->bubble - prediction->collective_share));
    if (prediction->collective_share > 0)
        buffer_printf(out, ", and communicate within layers for %.0f%%",
                      100 * prediction->collective_share);
    buffer_puts(out, ".\n");
}

static Label change_label(double gain, bool fitted, bool fits)
{
    return label_of("%s%s", fabs(gain - 1) < 0.0005 ? "no change" : format_gain(gain).text,
                    fits == fitted ? ""
                    : fits         ? ", fits"
                                   : ", does not fit");
}

/* How many predictions of a plan like this one take about that share of the time limit. It is
 * counted and not timed, so that the explanation is the same every time. */
static double affordable(const Study *study, double share)
{
    const double action_s = 50e-9, least_limit_s = 0.5;
    double limit_s = fmax(least_limit_s, study->setup->settings.time_limit_s);
    return share * limit_s / (action_s * (1.0 + study->predictor->timetable.actions.count));
}

static bool goes_on(const Study *study)
{
    return progress_report(study->progress, "explaining", NAN);
}

static Label try_move(const Study *study, Predictor *predictor, Plan *plan, int cut, int by)
{
    Prediction moved = {0};
    Label label = label_of("not possible");
    plan->first[cut] += by;
    int to = plan->first[cut];
    if (to > plan->first[cut - 1] && to < plan->first[cut + 1] &&
        target_allows_cut(study->setup->settings.target, study->setup->model, plan->order[to]) &&
        predict(predictor, plan, &moved, NULL))
        label = change_label(moved.samples_per_s / study->prediction->samples_per_s,
                             study->prediction->fits, moved.fits);
    plan->first[cut] -= by;
    prediction_free(&moved);
    return label;
}

static void explain_cuts(const Study *study, Buffer *out)
{
    int cuts = study->plan->stage_count - 1;
    if (!cuts)
        return;
    int most = (int)CLAMP(affordable(study, SHARE_MOVES) / 2, 2, MOST_CUTS);
    int first = CLAMP(study->prediction->limit_at - most / 2 + 1, 1, cuts - most + 1);
    buffer_printf(out, "\nThroughput if a cut moves by one layer%s\n  %-8s %-24s %s\n",
                  cuts > most ? " (those near the bottleneck)" : "", "", "up", "down");
    Predictor predictor = {study->setup};
    Plan plan = plan_copy(study->plan);
    for (int cut = first; cut <= MIN(cuts, first + most - 1) && goes_on(study); cut++)
        buffer_printf(out, "  cut %-4d %-24s %s\n", cut,
                      try_move(study, &predictor, &plan, cut, -1).text,
                      try_move(study, &predictor, &plan, cut, 1).text);
    plan_free(&plan);
    predictor_free(&predictor);
}

static Label trial_label(const Study *study, const Trial *trial)
{
    if (!trial->model)
        return label_of("not possible");
    return change_label(trial->samples_per_s / study->prediction->samples_per_s,
                        study->prediction->fits, trial->fits);
}

static void try_hardware(const Study *study, const char *what, const Settings *settings,
                         Buffer *out)
{
    const Model *model = study->setup->model;
    Trial same, recut;
    ProgressPart part;
    if (!goes_on(study))
        return;
    trial_predict(&same, model, settings, study->plan, NULL);
    Settings loose = settings->gpus == study->setup->settings.gpus
                         ? *settings
                         : settings_with_gpus(settings, settings->gpus);
    trial_optimize(
        &recut,
        &(Request){.model = model,
                   .settings = &loose,
                   .start = study->plan,
                   .time_limit_s = SHARE_EACH * loose.time_limit_s,
                   .quick = true,
                   .progress = progress_part(&part, study->progress, "explaining", NAN, NAN)},
        NULL);
    buffer_printf(out, "  %-24s %-24s %s\n", what, trial_label(study, &same).text,
                  trial_label(study, &recut).text);
    trial_free(&same);
    trial_free(&recut);
}

/* A borrowing copy. *cuts holds the text of its cut-bandwidth, and the caller frees it. */
static Settings with_faster_links(const Setup *setup, Buffer *cuts)
{
    const Hardware *hardware = &setup->hardware;
    Settings faster = setup->settings;
    double intra = 0, inter = 0;
    for (const Cluster *cluster = hardware->clusters;
         cluster < hardware->clusters + hardware->cluster_count; cluster++)
        for (const NodeKind *kind = cluster->kinds; kind < cluster->kinds + cluster->kind_count;
             kind++) {
            intra = fmax(intra, kind->gpu.intra_bandwidth);
            inter = fmax(inter, kind->gpu.inter_bandwidth);
        }
    faster.bandwidth *= 2;
    setting_give(&faster, SET_INTRA_BANDWIDTH, 2 * intra);
    setting_give(&faster, SET_INTER_BANDWIDTH, 2 * inter);
    for (const CutRate *cut = hardware->cuts; cut < hardware->cuts + hardware->cut_count; cut++)
        buffer_printf(cuts, "%d=%.17g%s,", cut->cut, 2 * cut->bytes_per_s,
                      isinf(cut->bytes_per_s) ? "" : "B/s");
    faster.cut_bandwidth = cuts->data;
    return faster;
}

/* Likewise, and *sizes holds its list of memories. */
static Settings with_more_memory(const Study *study, Buffer *sizes)
{
    const Prediction *prediction = study->prediction;
    double most_bytes = 0;
    for (int r = 0; r < prediction->rank_count; r++) {
        double bytes = 2 * prediction->ranks[r].memory.capacity;
        most_bytes = fmax(most_bytes, bytes);
        buffer_printf(sizes, "%s%.0fB", r ? "," : "", bytes);
    }
    Settings larger = settings_with(&study->setup->settings, SET_MEMORY, most_bytes);
    if (study->setup->hardware.rank_count > 1)
        larger.lists[SET_MEMORY] = sizes->data;
    return larger;
}

static void explain_hardware(const Study *study, Buffer *out)
{
    enum { PREDICTIONS = 12 }; /* at the least */
    if (affordable(study, 1) < PREDICTIONS) {
        buffer_puts(out, "\nTo try other hardware for so long a step takes a longer time-limit.\n");
        return;
    }
    const Settings *now = &study->setup->settings;
    int replica = (int)mesh_gpus(study->setup->mesh, 1);
    Buffer cuts = {0}, sizes = {0};
    Settings faster = with_faster_links(study->setup, &cuts),
             larger = with_more_memory(study, &sizes);
    Settings more = settings_with_gpus(now, now->gpus + replica);
    buffer_printf(out, "\nThroughput with other hardware\n  %-24s %-24s %s\n", "", "same plan",
                  "cut again, in this order");
    try_hardware(study, "as it is", now, out);
    try_hardware(study, "links twice as fast", &faster, out);
    try_hardware(study, "twice the memory", &larger, out);
    try_hardware(study, replica > 1 ? label_of("%d more GPUs", replica).text : "one more GPU",
                 &more, out);
    buffer_free(&cuts);
    buffer_free(&sizes);
}

char *explain_misfit(const Study *study)
{
    const Prediction *prediction = study->prediction;
    const Memory *memory = &prediction->ranks[prediction->fullest_rank].memory;
    Label lead = study->outcome->ran ? summary_outcome(study->outcome, prediction)
                                     : label_of("the plan does not fit");
    Buffer text = {0};
    buffer_printf(&text, "%s: %s needs %s", lead.text,
                  prediction_rank_name(prediction, prediction->fullest_rank).text,
                  format_size(memory->total).text);
    if (memory->withheld > 0)
        buffer_printf(&text, " with the %s that memory-fraction %g leaves unused",
                      format_size(memory->withheld).text, study->setup->settings.memory_fraction);
    buffer_printf(&text, ", which is %s more than its GPU's %s; ",
                  format_size(memory_excess_bytes(memory)).text,
                  format_size(memory->capacity).text);
    if (study->remedies && study->remedies->count)
        buffer_printf(&text, "the cheapest remedy found is %s", study->remedies->items[0].name);
    else if (study->remedies && study->remedies->cut_short)
        buffer_puts(&text, "time ran out before a remedy was found, and time-limit gives it more");
    else
        buffer_printf(&text, "more GPUs%s did not help, so it takes GPUs with more memory",
                      study->setup->traits & SERVES ? " and narrower types"
                                                    : ", recomputation and a smaller micro-batch");
    return buffer_take(&text);
}

static void explain_fit(const Study *study, Buffer *out)
{
    char *misfit = explain_misfit(study);
    buffer_printf(out, "To make it fit\n  %s.\n", misfit);
    free(misfit);
    for (int i = 0; study->remedies && i < study->remedies->count; i++) {
        const Trial *remedy = &study->remedies->items[i];
        buffer_printf(out, "  -  %s: %s\n", remedy->name,
                      summary_throughput(study->setup, remedy->samples_per_s).text);
    }
    buffer_putc(out, '\n');
}

static void explain_changes(const Study *study, Buffer *out)
{
    if (!study->changes)
        return;
    const Prediction *prediction = study->prediction;
    double peak_bytes = prediction->ranks[prediction->fullest_rank].memory.total;
    buffer_puts(out,
                study->changes->count
                    ? "\nChanges to this job, each alone; ':adopt N' takes one\n"
                    : "\nNo single change to this job gains anything; ':search' combines them.\n");
    for (int i = 0; i < study->changes->count; i++) {
        const Trial *change = &study->changes->items[i];
        double more_bytes = change->peak_bytes - peak_bytes;
        buffer_printf(out, "  %2d  %s: %s, %s memory%s\n", i + 1, change->name,
                      format_gain(change->samples_per_s / prediction->samples_per_s).text,
                      fabs(more_bytes) < peak_bytes / 100
                          ? "same"
                          : label_of("%s %s", format_size(fabs(more_bytes)).text,
                                     more_bytes > 0 ? "more" : "less")
                                .text,
                      !prediction->fits ? ", fits"
                      : change->tight   ? ", tight"
                                        : "");
    }
}

void explain_plan(const Study *study, Buffer *out)
{
    if (!study->prediction->fits)
        explain_fit(study, out);
    char *unsplit = summary_no_pipeline(study);
    if (unsplit)
        buffer_printf(out, "Why there are no cuts\n  %s. ':optimize pipeline' takes it.\n\n",
                      unsplit);
    free(unsplit);
    explain_limit(study, out);
    measured_explain(study, out);
    explain_changes(study, out);
    char *trust = summary_trust(study->setup);
    buffer_printf(out, "\nHow far to trust it\n  %c%s.\n", toupper(*trust), trust + 1);
    free(trust);
    if (prediction_decodes(study->prediction))
        serving_explain_load(study, out);
    explain_cuts(study, out);
    explain_hardware(study, out);
}
