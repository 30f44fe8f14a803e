#include "model/target.h"

#include "base/alloc.h"
#include "base/text.h"
#include "model/blocks.h"
#include "model/transformer.h"

typedef enum {
    CUT_ANYWHERE,
    CUT_AT_MODULES,
    CUT_AT_BLOCKS,      /* the embedding or the head may have a stage to itself */
    CUT_BETWEEN_BLOCKS, /* every stage has a block */
} CutRule;

#define BIT(schedule) (1u << SCHEDULE_##schedule)
#define ANY_SCHEDULE (~0u)
#define TORCH_SCHEDULES                                                                            \
    (BIT(GPIPE) | BIT(1F1B) | BIT(INTERLEAVED) | BIT(INTERLEAVED_ZB) | BIT(ZBV) | BIT(DUALPIPEV))

typedef struct {
    const char *name;
    CutRule cuts;
    unsigned schedules;
    bool one_chunk;
} Framework;

/* A split for a framework with ANY_SCHEDULE says nothing of the schedule. */
static const Framework frameworks[] = {
    [TARGET_NONE] = {"stagecut", CUT_ANYWHERE, ANY_SCHEDULE},
    [TARGET_MEGATRON] = {"Megatron", CUT_AT_BLOCKS, BIT(1F1B) | BIT(INTERLEAVED)},
    [TARGET_TORCH] = {"PyTorch", CUT_AT_MODULES, TORCH_SCHEDULES | BIT(SERVE)},
    [TARGET_TORCHTITAN] = {"torchtitan", CUT_AT_BLOCKS, TORCH_SCHEDULES},
    [TARGET_VLLM] = {"vLLM", CUT_BETWEEN_BLOCKS, ANY_SCHEDULE, .one_chunk = true},
    [TARGET_SGLANG] = {"SGLang", CUT_BETWEEN_BLOCKS, ANY_SCHEDULE, .one_chunk = true},
    [TARGET_PIPEDREAM] = {"PipeDream", CUT_ANYWHERE, ANY_SCHEDULE, .one_chunk = true},
};

bool target_needs_model_order(int target)
{
    return frameworks[target].cuts != CUT_ANYWHERE;
}

bool target_allows_cut(int target, const Model *model, int layer)
{
    switch (frameworks[target].cuts) {
    case CUT_AT_MODULES:
        return model->layers[layer].path;
    case CUT_AT_BLOCKS:
        return blocks_begin_at(model, layer);
    case CUT_BETWEEN_BLOCKS:
        return model->layers[layer].role == ROLE_BLOCK && layer > 0 &&
               model->layers[layer - 1].role != ROLE_EMBEDDING;
    default:
        return true;
    }
}

static bool check_model(int target, const Model *model, Error *error)
{
    const Framework *framework = &frameworks[target];
    if (framework->cuts >= CUT_AT_BLOCKS && !blocks_in_model(model))
        return fail_usage(error,
                          "%s splits a transformer by its blocks, and this model has none marked: "
                          "open its config.json or a capture of it",
                          framework->name);
    bool named = framework->cuts != CUT_AT_MODULES || model->layer_count == 1;
    for (int i = 0; !named && i < model->layer_count; i++)
        named = model->layers[i].path;
    return named || fail_usage(error,
                               "%s cuts at module paths, and this file has none: capture the "
                               "model (stagecut --print-capture) or open its config.json",
                               framework->name);
}

static bool fail_schedule(const Framework *framework, int schedule, Error *error)
{
    Buffer known = {0};
    for (int s = 0; s < SCHEDULE_COUNT; s++)
        if (framework->schedules >> s & 1)
            buffer_printf(&known, "%s%s", known.length ? ", " : "",
                          setting_choice(SET_SCHEDULE, s));
    error_set(error, STATUS_BAD_USAGE, "%s has no schedule %s (it has %s)", framework->name,
              setting_choice(SET_SCHEDULE, schedule), buffer_text(&known));
    buffer_free(&known);
    return false;
}

static bool check_megatron_interleaving(int ranks, int chunks, int microbatches, Error *error)
{
    if (ranks < 2 || chunks < 2)
        return fail_usage(error, "Megatron interleaves only with 2 or more ranks and chunks; use "
                                 "schedule 1f1b");
    return microbatches % ranks == 0 ||
           fail_usage(
               error,
               "Megatron interleaves only a multiple of %d micro-batches on %d ranks, not %d",
               ranks, ranks, microbatches);
}

static bool check_torch_microbatches(int schedule, int ranks, int microbatches, Error *error)
{
    const char *name = setting_choice(SET_SCHEDULE, schedule);
    int least = schedule == SCHEDULE_1F1B ? ranks : schedule == SCHEDULE_DUALPIPEV ? 2 * ranks : 1;
    if (microbatches < least)
        return fail_usage(error,
                          "PyTorch's %s needs at least %d micro-batches on %d rank%s, not %d", name,
                          least, ranks, text_plural(ranks), microbatches);
    int rounds = MAX(1, microbatches / ranks);
    bool interleaved = schedule == SCHEDULE_INTERLEAVED || schedule == SCHEDULE_INTERLEAVED_ZB;
    return !interleaved || microbatches % rounds == 0 ||
           fail_usage(error,
                      "PyTorch's %s cannot deal %d micro-batches into %d equal rounds; use a "
                      "multiple of %d",
                      name, microbatches, rounds, ranks);
}

bool target_check_schedule(int target, const Settings *settings, int ranks, int microbatches,
                           Error *error)
{
    const Framework *framework = &frameworks[target];
    if (!(framework->schedules >> settings->schedule & 1))
        return fail_schedule(framework, settings->schedule, error);
    if (framework->one_chunk && settings->chunks > 1)
        return fail_usage(error, "%s puts one stage on each rank, not %d chunks", framework->name,
                          settings->chunks);
    if (target == TARGET_MEGATRON && settings->schedule == SCHEDULE_INTERLEAVED)
        return check_megatron_interleaving(ranks, settings->chunks, microbatches, error);
    if (target == TARGET_TORCH || target == TARGET_TORCHTITAN)
        return check_torch_microbatches(settings->schedule, ranks, microbatches, error);
    return true;
}

static bool check_megatron_tp(const Transformer *transformer, const Settings *settings,
                              Error *error)
{
    bool sparse = transformer_count_blocks(transformer, BLOCK_SPARSE);
    if (sparse && (transformer->output_bias || transformer->mlp_bias))
        return fail_usage(error, "Megatron cannot divide experts that have biases by tp; use ep");
    if (sparse && !settings->sequence_parallel)
        return fail_usage(error, "Megatron needs sequence-parallel on for experts with tp");
    return !settings->sequence_parallel || settings->seq_len % settings->tp == 0 ||
           fail_usage(error, "Megatron's sequence parallelism cannot divide seq-len %d by tp %d",
                      settings->seq_len, settings->tp);
}

static bool check_features(int target, const Model *model, const Settings *settings, int ranks,
                           Error *error)
{
    if (target == TARGET_MEGATRON && model->transformer && settings->tp > 1)
        return check_megatron_tp(model->transformer, settings, error);
    if (target == TARGET_PIPEDREAM && (settings->tp > 1 || settings->ep > 1))
        return fail_usage(error, "PipeDream has no tensor or expert parallelism");
    if (target == TARGET_TORCHTITAN && model->tie_count && ranks > 1)
        return fail_usage(error, "torchtitan does not pipeline a model with tied weights (%.80s)",
                          model->ties[0].name);
    return true;
}

static bool check_stage(int target, const Model *model, const Plan *plan, int stage, Error *error)
{
    static const char *const rules[] = {
        [CUT_AT_MODULES] = "where a module begins that runs once and leaves its input as it is",
        [CUT_AT_BLOCKS] = "before a block or the head",
        [CUT_BETWEEN_BLOCKS] = "between two blocks, since every rank needs one",
    };
    const Framework *framework = &frameworks[target];
    int first = plan->first[stage];
    if (plan->replicas[stage] != plan->replicas[0])
        return fail_usage(error, "%s needs one replica count for all stages", framework->name);
    for (int i = first; i < plan->first[stage + 1]; i++)
        if (plan->order[i] < first)
            return fail_usage(
                error, "%s keeps layers in the model's order, but %.80s is moved to stage %d",
                framework->name, model->layers[plan->order[i]].id, stage);
    return !stage || target_allows_cut(target, model, first) ||
           fail_usage(error, "cut %d is before %.80s, but %s cuts only %s", stage,
                      model->layers[first].id, framework->name, rules[framework->cuts]);
}

bool target_check(int target, const Model *model, const Settings *settings, const Plan *plan,
                  int microbatches, Error *error)
{
    int ranks = plan->stage_count / settings->chunks;
    bool ok = check_model(target, model, error) &&
              target_check_schedule(target, settings, ranks, microbatches, error) &&
              check_features(target, model, settings, ranks, error);
    for (int s = 0; ok && target_needs_model_order(target) && s < plan->stage_count; s++)
        ok = check_stage(target, model, plan, s, error);
    return ok;
}

/* torchtitan counts the embedding and the head as a block each. Megatron has a default only where
 * the blocks divide evenly, so otherwise the first stages get the remainder. */
static void cut_blocks(int target, const Model *model, int stage_count, Plan *plan)
{
    int blocks = blocks_in_model(model), *counts = NEW(int, stage_count);
    int ends = target == TARGET_TORCHTITAN || blocks < stage_count;
    int units = blocks + 2 * ends, remainder = units % stage_count;
    int first_longer = target == TARGET_VLLM     ? stage_count - 1 - remainder
                       : target == TARGET_SGLANG ? stage_count - remainder
                                                 : 0;
    for (int s = 0; s < stage_count; s++)
        counts[s] = units / stage_count + (s >= first_longer && s < first_longer + remainder);
    counts[0] -= ends;
    counts[stage_count - 1] -= ends;
    blocks_cut(model, counts, stage_count, plan);
    free(counts);
}

/* Moves each cut to the nearest of `places` that leaves one for each cut after it. */
static void snap_cuts(Plan *plan, const int *places, int count)
{
    for (int cut = 1, at = 0; cut < plan->stage_count; cut++, at++) {
        int wanted = plan->first[cut], last = count - (plan->stage_count - cut);
        while (at < last && abs(places[at + 1] - wanted) <= abs(places[at] - wanted))
            at++;
        plan->first[cut] = places[at];
    }
}

bool target_default_split(int target, const Model *model, int stage_count, Plan *plan, Error *error)
{
    if (!check_model(target, model, error))
        return false;
    int *places = NEW(int, model->layer_count), count = 0, blocks = blocks_in_model(model);
    for (int i = 1; i < model->layer_count; i++)
        if (target_allows_cut(target, model, i))
            places[count++] = i;
    bool ok = stage_count <= count + 1 ||
              fail_usage(error, "%s can cut this model into at most %d stage%s, not %d",
                         frameworks[target].name, count + 1, text_plural(count + 1), stage_count);
    if (ok && blocks && stage_count <= blocks + 2)
        cut_blocks(target, model, stage_count, plan);
    else if (ok)
        plan_set_even(plan, model, stage_count);
    if (ok)
        snap_cuts(plan, places, count);
    free(places);
    return ok;
}
