#include "read/profiler/match_check.h"

#include "base/alloc.h"
#include "base/text.h"

#include <math.h>

/* Enough to allow for another head, and not for more blocks. */
static const double LEAST_SHARE = 0.9;

typedef struct {
    double all, matched;
    int example; /* the first without a match, or -1 */
} OpCount;

static OpCount count_layers(const Match *match, bool *any)
{
    OpCount count = {.example = -1};
    for (int i = 0; i < match->graph->layer_count; i++) {
        const Traits *layer = &match->layers[i];
        bool matched = match->spans[i].end > 0;
        *any |= matched;
        if (!traits_is_landmark(layer))
            continue;
        count.all++;
        count.matched += matched;
        count.example = count.example < 0 && !matched ? i : count.example;
    }
    return count;
}

static OpCount count_ops(const Match *match)
{
    OpCount count = {.example = -1};
    for (int i = 0; i < match->profile->op_count; i++) {
        const ProfileOp *op = &match->profile->ops[i];
        bool any_product =
            match->ops[i].kind == NAME_LINEAR && !op->shapes && !match->profile->ordered;
        if (!traits_is_landmark(&match->ops[i]) || any_product ||
            (op->parameters == 0 && op->owner < 0))
            continue;
        double calls = ceil(op->calls / match->passes);
        count.all += calls;
        count.matched += calls - match->free_calls[i];
        count.example = count.example < 0 && match->free_calls[i] > 0 ? i : count.example;
    }
    return count;
}

bool match_check(const Match *match, Error *error)
{
    bool any = false;
    OpCount layers = count_layers(match, &any), ops = count_ops(match);
    bool lacks = !match->profile->partial && layers.matched < LEAST_SHARE * layers.all;
    bool exceeds = !match->has_opaque && ops.matched < LEAST_SHARE * ops.all;
    if (!lacks && !exceeds)
        return any || fail(error, "none of its ops matches a layer of %.80s by name; open it alone",
                           match->graph->name);
    Buffer evidence = {0};
    buffer_printf(&evidence, "%.0f of the graph's %.0f layers with weights are in it",
                  layers.matched, layers.all);
    if (layers.example >= 0)
        buffer_printf(&evidence, " (not %.80s)", match->graph->layers[layers.example].name);
    buffer_printf(&evidence, ", and %.0f of its %.0f such ops are in the graph", ops.matched,
                  ops.all);
    if (ops.example >= 0) {
        char *description = profile_describe_op(&match->profile->ops[ops.example]);
        buffer_printf(&evidence, " (not %.80s)", description);
        free(description);
    }
    error_set(error, STATUS_BAD_INPUT, "the profile is of a different model than %.80s: %s",
              match->graph->name, evidence.data);
    buffer_free(&evidence);
    return false;
}
