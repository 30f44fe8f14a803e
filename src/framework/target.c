#include "framework/target.h"

#include "base/alloc.h"
#include "base/text.h"
#include "framework/framework.h"
#include "model/blocks.h"
#include "parts/part.h"
#include "settings/per_stage.h"

bool target_needs_model_order(int target)
{
    return framework_of(target)->cuts != CUT_ANYWHERE;
}

bool target_allows_cut(int target, const Model *model, int layer)
{
    if (parts_of_layer(model, layer)->joined)
        return false;
    switch (framework_of(target)->cuts) {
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
    const Framework *framework = framework_of(target);
    if (framework->cuts >= CUT_AT_BLOCKS && !blocks_in_model(model))
        return fail_usage(error,
                          "%s splits a transformer by its blocks, and this model has none marked: "
                          "open its config.json or a capture of it",
                          framework->name);
    if (framework->cuts >= CUT_AT_BLOCKS && parts_model_has_stack(model, STACK_ENCODER))
        return fail_usage(error, "%s cannot split an encoder-decoder; target torch can",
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

bool target_has_schedule(int target, int schedule)
{
    return framework_of(target)->schedules >> schedule & 1;
}

bool target_check_schedule(int target, const Settings *settings, int ranks, int microbatches,
                           Error *error)
{
    const Framework *framework = framework_of(target);
    if (!target_has_schedule(target, settings->schedule))
        return fail_schedule(framework, settings->schedule, error);
    if (framework->one_chunk && settings->chunks > 1)
        return fail_usage(error, "%s puts one stage on each rank, not %d chunks", framework->name,
                          settings->chunks);
    Launch launch = {.settings = settings, .ranks = ranks, .microbatches = microbatches};
    return !framework->check_schedule || framework->check_schedule(&launch, error);
}

static bool check_features(const Framework *framework, const Launch *launch, Error *error)
{
    for (int id = 0; framework->stages_alike && id < SETTING_COUNT; id++)
        if (setting_table[id].each == EACH_STAGE && per_stage_varies(launch->settings, id))
            return fail_usage(error, "%s takes one value of %s for all stages", framework->name,
                              setting_table[id].name);
    return !framework->check || framework->check(launch, error);
}

bool target_check_settings(const Settings *settings, const Model *model, const Plan *plan,
                           int ranks, int replicas, Error *error)
{
    Plan unsplit = *plan;
    unsplit.stage_count = 1;
    unsplit.first = (int[]){0, plan->layer_count};
    unsplit.replicas = &replicas;
    Launch launch = {.model = model, .settings = settings, .plan = &unsplit, .ranks = ranks};
    return check_features(framework_of(settings->target), &launch, error);
}

static bool check_stage(int target, const Model *model, const Plan *plan, int stage, Error *error)
{
    static const char *const rules[] = {
        [CUT_AT_MODULES] = "where a module begins that runs once and leaves its input as it is",
        [CUT_AT_BLOCKS] = "before a block or the head",
        [CUT_BETWEEN_BLOCKS] = "between two blocks, since every rank needs one",
    };
    const Framework *framework = framework_of(target);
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

static bool check_joined(const Model *model, const Plan *plan, Error *error)
{
    for (int cut = 1; cut < plan->stage_count; cut++) {
        int layer = plan->order[plan->first[cut]], before = layer, after = layer;
        if (!parts_of_layer(model, layer)->joined)
            continue;
        while (parts_of_layer(model, before)->joined)
            before--;
        while (parts_of_layer(model, after)->joined)
            after++;
        return fail_usage(
            error,
            "cut %d is before %s, but %s to %s share keys or an indexer and must be in "
            "one stage; cut before %s or %s",
            cut, model->layers[layer].id, model->layers[before].id, model->layers[after - 1].id,
            model->layers[before].id, model->layers[after].id);
    }
    return true;
}

bool target_check(int target, const Model *model, const Settings *settings, const Plan *plan,
                  int microbatches, Error *error)
{
    int ranks = plan->stage_count / settings->chunks;
    bool ok = check_model(target, model, error) && check_joined(model, plan, error) &&
              target_check_schedule(target, settings, ranks, microbatches, error) &&
              check_features(framework_of(target),
                             &(Launch){.model = model,
                                       .settings = settings,
                                       .plan = plan,
                                       .ranks = ranks,
                                       .microbatches = microbatches},
                             error);
    for (int s = 0; ok && target_needs_model_order(target) && s < plan->stage_count; s++)
        ok = check_stage(target, model, plan, s, error);
    return ok;
}

static int first_slot(int stage, int blocks, int stage_count)
{
    return MIN(blocks, (stage * (blocks + 1) + stage_count - 1) / stage_count);
}

static void cut_blocks(const Framework *framework, const Model *model, int stage_count, Plan *plan)
{
    int blocks = blocks_in_model(model), *counts = NEW(int, stage_count);
    int ends = framework->counts_ends || blocks < stage_count;
    int units = blocks + 2 * ends, remainder = units % stage_count;
    int first_longer = framework->remainder == REMAINDER_BEFORE_LAST ? stage_count - 1 - remainder
                       : framework->remainder == REMAINDER_LAST      ? stage_count - remainder
                                                                     : 0;
    for (int s = 0; s < stage_count; s++)
        counts[s] = units / stage_count + (s >= first_longer && s < first_longer + remainder);
    for (int s = 0; framework->remainder == REMAINDER_SPREAD && !ends && s < stage_count; s++)
        counts[s] = first_slot(s + 1, blocks, stage_count) - first_slot(s, blocks, stage_count);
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

static bool split_and_snap(int target, const Model *model, int stage_count, Plan *plan,
                           Error *error)
{
    const Framework *framework = framework_of(target);
    int *places = NEW(int, model->layer_count), count = 0, blocks = blocks_in_model(model);
    for (int i = 1; i < model->layer_count; i++)
        if (target_allows_cut(target, model, plan->order[i]))
            places[count++] = i;
    bool ok = stage_count <= count + 1 ||
              fail_usage(error, "%s can cut this model into at most %d stage%s, not %d",
                         target == TARGET_NONE ? "a pipeline" : framework->name, count + 1,
                         text_plural(count + 1), stage_count);
    if (ok && target != TARGET_NONE && blocks && stage_count <= blocks + 2)
        cut_blocks(framework, model, stage_count, plan);
    else if (ok)
        plan_set_even(plan, model, stage_count);
    if (ok)
        snap_cuts(plan, places, count);
    free(places);
    return ok;
}

bool target_default_split(int target, const Model *model, int stage_count, Plan *plan, Error *error)
{
    return check_model(target, model, error) &&
           split_and_snap(target, model, stage_count, plan, error);
}
