/* Puts a profile's times on a graph, and scales what it lacks to agree with them. */
#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "hardware/gpu.h"
#include "read/profiler/match.h"

#include <math.h>
#include <string.h>

/* It begins each warning that a profile adds, so that the next profile can take them away. */
#define WARNING_PREFIX "profile: "

/* The graph's own ratio of backward to forward is noise where forward is tiny. */
static const double MOST_BACKWARD_RATIO = 4;

/* What a layer was expected to take before the profile came. */
typedef struct {
    double forward_ms, backward_ms;
} Prior;

typedef struct {
    double measured_ms, prior_ms;
} Tally;

static void scale_sizes(Model *model, double scale)
{
    for (int i = 0; i < model->layer_count; i++) {
        Layer *layer = &model->layers[i];
        layer->output_bytes = round(layer->output_bytes * scale);
        layer->saved_bytes = round(layer->saved_bytes * scale);
        Pass *passes[] = {&layer->forward, &layer->backward};
        for (int p = 0; p < COUNT_OF(passes); p++) {
            passes[p]->flops *= scale;
            passes[p]->moved_bytes *= scale;
        }
    }
    for (int i = 0; i < model->input_count; i++)
        model->inputs[i].bytes = round(model->inputs[i].bytes * scale);
}

static double size_scale(const Match *match)
{
    int from = match->graph->batch_size, to = match->profile->batch_size;
    if (match->size_ratio > 1e-6 && match->size_ratio < 1e6)
        return match->size_ratio;
    return from && to ? (double)to / from : 1;
}

static double prior_ms(const Gpu *gpu, const Pass *pass)
{
    if (!isnan(pass->ms))
        return pass->ms;
    return gpu_kernel_ms(gpu, fmax(pass->flops, 0), fmax(pass->moved_bytes, 0), false);
}

/* Only their ratios are used, so any GPU serves for the layers that have no times. */
static Prior *find_priors(const Model *model)
{
    Gpu gpu;
    gpu_find("A100-80", &gpu, NULL);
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
            if (mixed && expected_ms[k] > 0)
                share *= takers[k] * priors[i].forward_ms / expected_ms[k];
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
    Tally *families = NEW(Tally, match->families.names.count), kinds[2] = {0}, all = {0};
    for (int pass = 0; pass < 2; pass++)
        for (int i = 0; i < model->layer_count; i++) {
            Tally *tallies[] = {&all, &kinds[traits_is_landmark(&match->layers[i])],
                                &families[match->layers[i].family]};
            Pass *forward = &model->layers[i].forward;
            bool matched = match->spans[i].end > 0;
            for (int t = 0; t < COUNT_OF(tallies); t++) {
                Tally *tally = tallies[t];
                if (pass == 0 && matched && priors[i].forward_ms > 0)
                    *tally = (Tally){tally->measured_ms + forward->ms,
                                     tally->prior_ms + priors[i].forward_ms};
                else if (pass == 1 && !matched && tally->prior_ms > 1e-12)
                    forward->ms = priors[i].forward_ms * tally->measured_ms / tally->prior_ms;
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

static bool is_from_profile(const char *key)
{
    return text_starts(key, "profile_") || text_starts(key, "matched_");
}

/* Besides the last profile's, those that advise a profile no longer hold. */
static bool is_outdated(const char *warning)
{
    return text_starts(warning, WARNING_PREFIX) || strstr(warning, "; --profile gives");
}

static void forget_last_profile(Model *model)
{
    int details = 0, warnings = 0;
    for (int i = 0; i < model->detail_count; i++)
        if (is_from_profile(model->details[i].key))
            free(model->details[i].key);
        else
            model->details[details++] = model->details[i];
    model->detail_count = details;
    for (int i = 0; i < model->warnings.count; i++)
        if (is_outdated(model->warnings.items[i]))
            free(model->warnings.items[i]);
        else
            model->warnings.items[warnings++] = model->warnings.items[i];
    model->warnings.count = warnings;
}

static void report_match(const Match *match, const char *name, Model *model)
{
    double matched_ms = 0, profile_ms = profile_total_ms(match->profile) / match->passes;
    int matched = 0;
    for (int i = 0; i < model->layer_count; i++) {
        if (!match->spans[i].end)
            continue;
        matched++;
        matched_ms += model->layers[i].forward.ms +
                      (match->profile->has_backward ? model->layers[i].backward.ms : 0);
    }
    model_add_detail(model, "matched_ms", matched_ms);
    model_add_detail(model, "profile_ms", profile_ms);
    model_add_detail(model, "matched_layers", matched);
    strings_add(
        &model->warnings, WARNING_PREFIX "matched %s of %s (%.1f%%) from %s to %d of %d layers%s",
        format_duration(matched_ms).text, format_duration(profile_ms).text,
        100 * matched_ms / profile_ms, file_base_name(name), matched, model->layer_count,
        matched < model->layer_count ? "; the others are scaled to agree, and estimated" : "");
}

static void report_rest(const Match *match, double scale, Model *model)
{
    const Profile *profile = match->profile;
    model_add_detail(model, "profile_size_scale", scale);
    for (int i = 0; i < profile->detail_count; i++) {
        const Detail *detail = &profile->details[i];
        double value = text_equal(detail->key, "steps") ? detail->value * match->passes
                                                        : detail->value / match->passes;
        model_add_detail(model, label_of("profile_%s", detail->key).text, value);
    }
    if (scale != 1)
        strings_add(&model->warnings,
                    WARNING_PREFIX "sizes are multiplied by %.4g, to agree with %s", scale,
                    profile->batch_size ? label_of("its batch of %d", profile->batch_size).text
                                        : "its shapes");
    else if (isnan(match->size_ratio) && !(match->graph->batch_size && profile->batch_size))
        strings_add(&model->warnings, WARNING_PREFIX "its batch cannot be compared with the "
                                                     "graph's, so the two are taken to be equal");
    if (!profile->has_backward)
        strings_add(&model->warnings, WARNING_PREFIX "it is forward-only: backward is estimated "
                                                     "from each layer's ratio in the graph");
    for (int i = 0; i < profile->warnings.count; i++)
        strings_add(&model->warnings, WARNING_PREFIX "%s", profile->warnings.items[i]);
}

static Model *apply(const Match *match, const char *name)
{
    Model *model = model_copy(match->graph);
    double scale = size_scale(match);
    if (scale != 1)
        scale_sizes(model, scale);
    Prior *priors = find_priors(model);
    put_times(match, priors, model);
    estimate_forward(match, priors, model);
    estimate_backward(match, priors, model);
    free(priors);
    text_replace(&model->device, match->profile->device);
    if (match->profile->batch_size)
        model->batch_size = match->profile->batch_size;
    forget_last_profile(model);
    report_match(match, name, model);
    report_rest(match, scale, model);
    return model;
}

Model *profile_onto(const Profile *profile, const char *name, const Model *graph, Error *error)
{
    Match match = match_profile(graph, profile);
    Model *model = match_check(&match, error) ? apply(&match, name) : NULL;
    if (!model)
        error_prefix(error, "%s", name);
    match_free(&match);
    return model;
}
