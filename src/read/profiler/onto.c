#include "read/profiler/onto.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "model/copy.h"
#include "read/profiler/match.h"
#include "read/profiler/match_check.h"
#include "read/profiler/match_times.h"

#include <math.h>
#include <string.h>

/* It begins each warning that a profile adds, so that the next profile can take them away. */
#define WARNING_PREFIX "profile: "

static void scale_sizes(Model *model, double scale)
{
    for (int i = 0; i < model->layer_count; i++) {
        Layer *layer = &model->layers[i];
        layer->output_bytes = round(layer->output_bytes * scale);
        layer->fixed_output_bytes = round(layer->fixed_output_bytes * scale);
        layer->saved_bytes = round(layer->saved_bytes * scale);
        Pass *passes[] = {&layer->forward, &layer->backward};
        for (int p = 0; p < COUNT_OF(passes); p++) {
            passes[p]->flops *= scale;
            passes[p]->moved_bytes *= scale;
        }
    }
    for (OperatorList *list = model->operator_lists;
         list < model->operator_lists + model->operator_list_count; list++)
        for (int i = 0; i < list->count; i++)
            list->items[i] = operator_at_batch(&list->items[i], scale);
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
        matched_ms += match_profiled_ms(match, &model->layers[i]);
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
    match_put_times(match, model);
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

bool profile_has_same_layers(const Model *capture, const Model *graph)
{
    bool same = capture->layer_count == graph->layer_count &&
                !(fabs(capture->parameters - graph->parameters) > 0);
    for (int i = 0; same && i < graph->layer_count; i++)
        same = text_equal(capture->layers[i].id, graph->layers[i].id) &&
               !isnan(capture->layers[i].forward.ms + capture->layers[i].backward.ms);
    return same;
}

/* Its sizes and operators go with its times, which are for its own batch and precision. */
Model *profile_in_place_of(const Model *capture, const char *name, const Model *graph)
{
    Model *model = model_copy(capture);
    double ms = 0;
    text_replace(&model->name, graph->name);
    for (int i = 0; i < model->layer_count; i++) {
        model->layers[i].stage = graph->layers[i].stage;
        ms += model->layers[i].forward.ms + model->layers[i].backward.ms;
    }
    forget_last_profile(model);
    model_add_detail(model, "matched_ms", ms);
    model_add_detail(model, "profile_ms", ms);
    model_add_detail(model, "matched_layers", model->layer_count);
    strings_add(&model->warnings, WARNING_PREFIX "all %d layers take their figures from %s",
                model->layer_count, file_base_name(name));
    return model;
}
