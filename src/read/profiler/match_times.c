#include "read/profiler/match_times.h"

#include "base/alloc.h"
#include "hardware/gpu.h"

#include <math.h>

/* The graph's own ratio of backward to forward is noise where forward is tiny. */
static const double MOST_BACKWARD_RATIO = 4;
/* Of the profile's time, for layers without a match, so that none of them looks free. */
static const double LEAST_LEFT_SHARE = 0.01;

/* What a layer was expected to take before the profile came. */
typedef struct {
    double forward_ms, backward_ms;
} Prior;

typedef struct {
    double measured_ms, prior_ms;
} TimeTotals;

static double prior_ms(const Gpu *gpu, const Pass *pass)
{
    if (!isnan(pass->ms))
        return pass->ms;
    return gpu_kernel(gpu, RATE_FP32, pass->flops, pass->moved_bytes).ms;
}

/* Only their ratios are used, so any GPU serves for the layers that have no times. */
static Prior *find_priors(const Model *model)
{
    Gpu gpu;
    gpu_find(DEFAULT_GPU, &gpu, NULL);
    Prior *priors = NEW(Prior, model->layer_count);
    for (int i = 0; i < model->layer_count; i++)
        priors[i] = (Prior){prior_ms(&gpu, &model->layers[i].forward),
                            prior_ms(&gpu, &model->layers[i].backward)};
    return priors;
}

/* Layers of one shape share a row equally. Without shapes, they share it as the graph expects. */
static void put_times(const Match *match, const Prior *priors, Model *model)
{
    const Profile *profile = match->profile;
    double *takers = NEW(double, profile->op_count), *expected_ms = NEW(double, profile->op_count);
    for (int i = 0; i < model->layer_count; i++) {
        takers[match->spans[i].first] += match->spans[i].end > 0;
        expected_ms[match->spans[i].first] += match->spans[i].end ? priors[i].forward_ms : 0;
    }
    for (int i = 0; i < model->layer_count; i++) {
        Layer *layer = &model->layers[i];
        layer->forward.ms = layer->backward.ms = 0;
        layer->forward.estimated = layer->backward.estimated = !match->spans[i].end;
        for (int k = match->spans[i].first; k < match->spans[i].end; k++) {
            const ProfileOp *op = &profile->ops[k];
            bool mixed = !op->shapes && op->calls > match->passes;
            double share = 1 / op->calls;
            bool takes_all = match->ops[k].kind == NAME_LINEAR && !match->has_opaque;
            if (mixed && expected_ms[k] > 0) /* the calls of a product may include backward's */
                share = priors[i].forward_ms / expected_ms[k] *
                        (takes_all ? 1 / match->passes : takers[k] * share);
            layer->forward.ms += share * op->forward.ms;
            layer->backward.ms += share * op->backward.ms;
            layer->forward.estimated |= mixed || op->forward.estimated;
            layer->backward.estimated |= mixed || op->backward.estimated;
        }
    }
    free(takers);
    free(expected_ms);
}

/* A layer without a match is as much slower than expected as its family is; failing that, as the
 * layers that are bound by the same thing, arithmetic or memory; failing that, as all are. */
static void estimate_forward(const Match *match, const Prior *priors, Model *model)
{
    TimeTotals *families = NEW(TimeTotals, match->families.all.count), kinds[2] = {0}, all = {0};
    for (int pass = 0; pass < 2; pass++)
        for (int i = 0; i < model->layer_count; i++) {
            TimeTotals *totals[] = {&all, &kinds[traits_is_landmark(&match->layers[i])],
                                    &families[match->layers[i].family]};
            Pass *forward = &model->layers[i].forward;
            bool matched = match->spans[i].end > 0;
            for (int t = 0; t < COUNT_OF(totals); t++) {
                TimeTotals *total = totals[t];
                if (pass == 0 && matched && priors[i].forward_ms > 0)
                    *total = (TimeTotals){total->measured_ms + forward->ms,
                                          total->prior_ms + priors[i].forward_ms};
                else if (pass == 1 && !matched && total->prior_ms > 1e-12)
                    forward->ms = priors[i].forward_ms * total->measured_ms / total->prior_ms;
            }
        }
    free(families);
}

static void estimate_backward(const Match *match, const Prior *priors, Model *model)
{
    for (int i = 0; i < model->layer_count; i++) {
        if (match->spans[i].end && match->profile->has_backward)
            continue;
        double ratio = priors[i].forward_ms > 0
                           ? fmin(priors[i].backward_ms / priors[i].forward_ms, MOST_BACKWARD_RATIO)
                           : usual_backward_ratio(match->layers[i].kind);
        model->layers[i].backward.ms = ratio * model->layers[i].forward.ms;
        model->layers[i].backward.estimated = true;
    }
}

double match_profiled_ms(const Match *match, const Layer *layer)
{
    return layer->forward.ms + (match->profile->has_backward ? layer->backward.ms : 0);
}

/* Layers without a match ran in the time that is left over, or within the ops that did match. Only
 * one with weights, in a whole profile, can have been left out. Blocks that no name could match
 * took all that is left over. */
static void limit_estimates(const Match *match, Model *model)
{
    const Profile *profile = match->profile;
    double whole_ms = (profile_total_ms(profile) + profile->unlisted_ms) / match->passes;
    double left_ms = whole_ms, estimated_ms = 0;
    bool *limited = NEW(bool, model->layer_count);
    for (int i = 0; i < model->layer_count; i++) {
        limited[i] =
            !match->spans[i].end && (profile->partial || !traits_is_landmark(&match->layers[i]));
        estimated_ms += limited[i] ? match_profiled_ms(match, &model->layers[i]) : 0;
        left_ms -= match->spans[i].end ? match_profiled_ms(match, &model->layers[i]) : 0;
    }
    for (int i = 0; match->has_opaque && i < profile->op_count; i++)
        if (profile->ops[i].no_op)
            left_ms -= (profile->ops[i].forward.ms + profile->ops[i].backward.ms) / match->passes;
    left_ms = fmax(left_ms, LEAST_LEFT_SHARE * whole_ms);
    bool fills = match->has_opaque && !profile->partial && estimated_ms > 1e-9;
    for (int i = 0; (fills || estimated_ms > left_ms) && i < model->layer_count; i++) {
        model->layers[i].forward.ms *= limited[i] ? left_ms / estimated_ms : 1;
        model->layers[i].backward.ms *= limited[i] ? left_ms / estimated_ms : 1;
    }
    free(limited);
}

void match_put_times(const Match *match, Model *model)
{
    Prior *priors = find_priors(model);
    put_times(match, priors, model);
    estimate_forward(match, priors, model);
    estimate_backward(match, priors, model);
    limit_estimates(match, model);
    free(priors);
}
