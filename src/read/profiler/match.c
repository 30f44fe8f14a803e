#include "read/profiler/match.h"

#include "base/alloc.h"
#include "base/text.h"
#include "read/median.h"
#include "read/profiler/match_check.h"

#include <math.h>

/* How many candidates a layer looks at. */
enum { MOST_SOUGHT = 512 };
enum { MOST_PASSES = 10000 };

/* The indices of one family, ascending. Those before `next` are all taken. */
typedef struct {
    int *items;
    int count, next;
} MatchBucket;

static bool is_matched(const Match *match, int layer)
{
    return match->spans[layer].end > 0;
}

static void free_buckets(MatchBucket *buckets, int count)
{
    for (int i = 0; i < count; i++)
        free(buckets[i].items);
    free(buckets);
}

/* A layer that is a whole module, such as a block, takes the next call of its class. */
static void match_modules(Match *match)
{
    const Profile *profile = match->profile;
    int *classes = NEW(int, profile->module_count);
    for (int i = 0; i < profile->module_count; i++)
        classes[i] = families_add_class(&match->families, profile->modules[i].label);
    MatchBucket *buckets = NEW(MatchBucket, match->families.all.count);
    for (int i = 0; i < profile->module_count; i++)
        APPEND(buckets[classes[i]].items, buckets[classes[i]].count, i);
    for (int i = 0, end = 0; i < match->graph->layer_count; i++) {
        MatchBucket *bucket = &buckets[match->layers[i].family];
        bool is_module =
            !match->graph->layers[i].shapes &&
            (match->layers[i].kind == NAME_PLAIN || match->layers[i].kind == NAME_HELPER ||
             (match->layers[i].kind == NAME_NORM && !match->graph->layers[i].op));
        while (bucket->next < bucket->count &&
               profile->modules[bucket->items[bucket->next]].first < end)
            bucket->next++;
        if (!is_module || bucket->next == bucket->count)
            continue;
        const ModuleCall *module = &profile->modules[bucket->items[bucket->next++]];
        match->spans[i] = (LayerSpan){module->first, module->end};
        end = module->end;
        for (int op = module->first; op < module->end; op++)
            match->free_calls[op] = 0;
    }
    free_buckets(buckets, match->families.all.count);
    free(classes);
}

static MatchBucket *bucket_ops(const Match *match)
{
    MatchBucket *buckets = NEW(MatchBucket, match->families.all.count);
    for (int i = 0; i < match->profile->op_count; i++) {
        const Traits *op = &match->ops[i];
        if (match->profile->ops[i].no_op)
            continue;
        APPEND(buckets[op->family].items, buckets[op->family].count, i);
        if (op->alias != op->family)
            APPEND(buckets[op->alias].items, buckets[op->alias].count, i);
    }
    return buckets;
}

static bool ratios_agree(double a, double b)
{
    return fabs(a / b - 1) < 0.02;
}

static bool sizes_agree(const Match *match, int layer, int op)
{
    return ratios_agree(match->ops[op].input / match->layers[layer].input, match->size_ratio);
}

static int first_from(const MatchBucket *bucket, int op)
{
    int low = bucket->next, high = bucket->count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (bucket->items[middle] < op)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Gives the layer the first free op within `window` that fits it. */
static bool take_first(Match *match, MatchBucket *buckets, int layer, LayerSpan window,
                       bool by_size)
{
    MatchBucket *bucket = &buckets[match->layers[layer].family];
    while (bucket->next < bucket->count && match->free_calls[bucket->items[bucket->next]] < 1)
        bucket->next++;
    int start = first_from(bucket, window.first);
    for (int i = start; i < MIN(bucket->count, start + MOST_SOUGHT); i++) {
        int op = bucket->items[i];
        if (op >= window.end)
            break;
        if (match->free_calls[op] >= 1 && traits_agree(&match->layers[layer], &match->ops[op]) &&
            (!by_size || sizes_agree(match, layer, op))) {
            match->spans[layer] = (LayerSpan){op, op + 1};
            match->free_calls[op]--;
            return true;
        }
    }
    return false;
}

static void match_landmarks(Match *match, MatchBucket *buckets, bool by_size)
{
    for (int i = 0; i < match->graph->layer_count; i++)
        if (traits_is_landmark(&match->layers[i]) && !is_matched(match, i))
            take_first(match, buckets, i, (LayerSpan){0, match->profile->op_count}, by_size);
}

/* By layer: the first op of the matched layers that come after it. */
static int *find_deadlines(const Match *match)
{
    const Model *graph = match->graph;
    int *deadlines = NEW(int, graph->layer_count);
    for (int i = graph->layer_count - 1; i >= 0; i--) {
        deadlines[i] = match->profile->op_count;
        for (int e = graph->consumers.first[i]; e < graph->consumers.first[i + 1]; e++) {
            int next = graph->consumers.layers[e];
            deadlines[i] = MIN(deadlines[i], is_matched(match, next) ? match->spans[next].first
                                                                     : deadlines[next]);
        }
    }
    return deadlines;
}

/* In a trace, a layer's op ran after those of its producers and before those of its consumers. */
static void match_between(Match *match, MatchBucket *buckets, bool by_size)
{
    const Model *graph = match->graph;
    int *deadlines = find_deadlines(match), *ready = NEW(int, graph->layer_count);
    for (int i = 0; i < graph->layer_count; i++) {
        for (int e = graph->producers.first[i]; e < graph->producers.first[i + 1]; e++)
            ready[i] = MAX(ready[i], ready[graph->producers.layers[e]]);
        LayerSpan window = match->profile->ordered ? (LayerSpan){ready[i], deadlines[i]}
                                                   : (LayerSpan){0, match->profile->op_count};
        if (!is_matched(match, i) && !traits_is_landmark(&match->layers[i]) &&
            !take_first(match, buckets, i, window, by_size) && match->profile->ordered)
            take_first(match, buckets, i, window, false); /* before a later layer takes it */
        ready[i] = MAX(ready[i], match->spans[i].end);
    }
    free(deadlines);
    free(ready);
}

/* The median over the matched landmarks, if a third of them bear it out. */
static double find_size_ratio(const Match *match)
{
    double *ratios = NULL;
    int count = 0, near = 0;
    for (int i = 0; i < match->graph->layer_count; i++) {
        double ratio = match->ops[match->spans[i].first].input / match->layers[i].input;
        if (is_matched(match, i) && traits_is_landmark(&match->layers[i]) && isfinite(ratio))
            APPEND(ratios, count, ratio);
    }
    double median = median_of(ratios, count);
    for (int i = 0; i < count; i++)
        near += ratios_agree(ratios[i], median);
    free(ratios);
    return 3 * near >= count ? median : NAN;
}

static MatchBucket *start_afresh(Match *match)
{
    for (int i = 0; i < match->graph->layer_count; i++)
        match->spans[i] = (LayerSpan){0};
    for (int i = 0; i < match->profile->op_count; i++)
        match->free_calls[i] = ceil(match->profile->ops[i].calls / match->passes);
    match_modules(match);
    return bucket_ops(match);
}

static bool has_opaque_layer(const Match *match)
{
    for (int i = 0; i < match->graph->layer_count; i++) {
        const Layer *layer = &match->graph->layers[i];
        NameClass kind = match->layers[i].kind;
        if (!is_matched(match, i) && (kind < NAME_CONV || kind > NAME_NORM) && !layer->shapes &&
            layer->parameter_bytes > 0)
            return true;
    }
    return false;
}

/* Weights alone tell how the sizes compare; sizes then tell apart the rows of a table. */
static void match_all(Match *match, double passes)
{
    match->passes = passes;
    MatchBucket *buckets = start_afresh(match);
    match_landmarks(match, buckets, false);
    match->size_ratio = find_size_ratio(match);
    if (!match->profile->ordered) {
        free_buckets(buckets, match->families.all.count);
        buckets = start_afresh(match);
        match_landmarks(match, buckets, true);
        match_landmarks(match, buckets, false);
    }
    match_between(match, buckets, true);
    match_between(match, buckets, false);
    free_buckets(buckets, match->families.all.count);
    match->has_opaque = has_opaque_layer(match);
}

/* The greatest number that divides the calls of every landmark. */
static long common_calls(const Match *match)
{
    long common = 0;
    for (int i = 0; i < match->profile->op_count; i++)
        for (long calls = (long)fmin(match->profile->ops[i].calls, 1e9);
             calls && traits_is_landmark(&match->ops[i]);) {
            long rest = common % calls;
            common = calls;
            calls = rest;
        }
    return common;
}

Match match_profile(const Model *graph, const Profile *profile)
{
    Match match = {graph, profile, .spans = NEW(LayerSpan, graph->layer_count),
                   .free_calls = NEW(double, profile->op_count)};
    match.layers = traits_of_layers(graph, &match.families);
    match.ops = traits_of_ops(profile, &match.families);
    /* A table that marks no steps may hold several passes: take the fewest that fit. */
    long common = common_calls(&match);
    for (long passes = 1; passes <= MIN(MAX(common, 1), MOST_PASSES); passes++) {
        if (common % passes)
            continue;
        match_all(&match, (double)passes);
        if (match_check(&match, NULL))
            return match;
    }
    match_all(&match, 1);
    return match;
}

void match_free(Match *match)
{
    texts_free(&match->families);
    free(match->layers);
    free(match->ops);
    free(match->spans);
    free(match->free_calls);
}
