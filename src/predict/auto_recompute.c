#include "predict/auto_recompute.h"

#include "base/text.h"
#include "framework/framework.h"

static bool is_chosen(const Setup *setup, int stage)
{
    return variants_pricing(&setup->variants, 0, stage).blocks == CHOSEN_BLOCKS;
}

static int blocks_to_choose(const Predictor *predictor, StageRanges ranges, int stage)
{
    return is_chosen(predictor->setup, stage)
               ? prefix_sums_blocks(&predictor->sums, ranges.plan->first[stage], ranges.ends[stage])
               : 0;
}

static bool rank_fits(const Prediction *prediction, int rank)
{
    return prediction->ranks[rank].memory.total <= prediction->ranks[rank].memory.budget;
}

/* For a framework that takes one count for all stages. */
static void choose_for_all(const Predictor *predictor, StageRanges ranges, LoadStages *load,
                           Prediction *prediction, int *recomputed)
{
    Fewest fewest = fewest_up_to(0);
    for (int s = 0; s < ranges.plan->stage_count; s++)
        fewest.enough = MAX(fewest.enough, blocks_to_choose(predictor, ranges, s));
    for (bool known = false; !known; fewest_note(&fewest, prediction->shortfall_bytes == 0)) {
        known = fewest_is_known(fewest);
        for (int s = 0; s < ranges.plan->stage_count; s++)
            recomputed[s] = fewest_next(fewest);
        load(predictor, ranges, recomputed, prediction);
    }
}

/* A rank's earlier chunks go first, as they hold more micro-batches. */
static void choose_for_each(const Predictor *predictor, StageRanges ranges, LoadStages *load,
                            Prediction *prediction, int *recomputed)
{
    const int *rank_of = predictor->timetable.rank_of;
    int ranks = prediction->rank_count, *left = NEW(int, ranks);
    Fewest *fewest = NEW(Fewest, ranks);
    for (int s = 0; s < ranges.plan->stage_count; s++)
        fewest[rank_of[s]] =
            fewest_up_to(fewest[rank_of[s]].enough + blocks_to_choose(predictor, ranges, s));
    for (bool known = false; !known;) {
        known = true;
        for (int r = 0; r < ranks; r++) {
            known &= fewest_is_known(fewest[r]);
            left[r] = fewest_next(fewest[r]);
        }
        for (int s = 0; s < ranges.plan->stage_count; s++) {
            recomputed[s] = MIN(left[rank_of[s]], blocks_to_choose(predictor, ranges, s));
            left[rank_of[s]] -= recomputed[s];
        }
        load(predictor, ranges, recomputed, prediction);
        for (int r = 0; r < ranks; r++)
            fewest_note(&fewest[r], rank_fits(prediction, r));
    }
    free(fewest);
    free(left);
}

void auto_recompute_choose(const Predictor *predictor, StageRanges ranges, LoadStages *load,
                           Prediction *prediction)
{
    int *recomputed = NEW(int, ranges.plan->stage_count);
    if (framework_of(predictor->setup->settings.target)->stages_alike)
        choose_for_all(predictor, ranges, load, prediction, recomputed);
    else
        choose_for_each(predictor, ranges, load, prediction, recomputed);
    free(recomputed);
}

Settings auto_recompute_settings(const Setup *setup, const Prediction *prediction)
{
    Settings settings = settings_copy(&setup->settings);
    int count = prediction->stage_count;
    for (int s = 0; s < count; s++) {
        int blocks = prediction->stages[s].chosen_blocks;
        if (!is_chosen(setup, s))
            continue;
        per_stage_set(&settings, SET_RECOMPUTE, s, count, blocks ? "full" : "none", NULL);
        per_stage_set(&settings, SET_RECOMPUTE_LAYERS, s, count,
                      blocks ? label_of("%d", blocks).text : NULL, NULL);
    }
    return settings;
}
