#include "read/profiler/captured.h"

#include "base/alloc.h"
#include "base/text.h"
#include "hardware/gpu.h"

#include <math.h>
#include <string.h>

/* Only the ratios of these are used, so any GPU serves. */
static double expected_ms(const Gpu *gpu, const CapturedOp *op, bool backward)
{
    double flops = !backward ? op->flops : op->no_backward ? 0 : 2 * op->flops;
    double bytes = size_bytes(backward ? op->backward : op->forward, 1, 1);
    double again_ms = backward && op->recomputed ? expected_ms(gpu, op, false) : 0;
    return gpu_kernel(gpu, RATE_FP32, flops, bytes).ms + again_ms;
}

static void add_share(Pass *pass, const Pass *whole, double share)
{
    pass->ms += fmax(whole->ms, 0) * share;
    pass->estimated |= whole->estimated || (share > 0 && share < 1);
}

/* A layer was timed as a whole, so its operators share that time as their work suggests. One that
 * has only a backward joins the one before it. */
static void add_operators(Profile *profile, const Gpu *gpu, const Layer *layer,
                          const OperatorList *list)
{
    double forward_ms = 0, backward_ms = 0;
    for (const CapturedOp *op = list->items; op < list->items + list->count; op++) {
        forward_ms += expected_ms(gpu, op, false);
        backward_ms += expected_ms(gpu, op, true);
    }
    int first = profile->op_count;
    for (const CapturedOp *op = list->items; op < list->items + list->count; op++) {
        double own_ms = expected_ms(gpu, op, false), alone = op == list->items;
        if (own_ms > 0 || profile->op_count == first)
            profile_add_op(profile, op->op, op->shapes)->parameters = op->weights;
        ProfileOp *last = &profile->ops[profile->op_count - 1];
        add_share(&last->forward, &layer->forward, forward_ms > 0 ? own_ms / forward_ms : alone);
        add_share(&last->backward, &layer->backward,
                  backward_ms > 0 ? expected_ms(gpu, op, true) / backward_ms : alone);
    }
}

/* The graph's layer for a whole module that this id lies within, or NULL. */
static const Layer *find_outer(const Model *graph, const char *id)
{
    Label outer = label_of("%s", id);
    for (int end = (int)strlen(outer.text) - 1; end > 0; end--) {
        if (!strchr(".:", outer.text[end]))
            continue;
        outer.text[end] = '\0';
        int layer = names_find(&graph->ids, outer.text);
        if (layer >= 0 && graph->layers[layer].path)
            return &graph->layers[layer];
    }
    return NULL;
}

Profile profile_of_capture(const Model *capture, const Model *graph)
{
    Profile profile = {
        .ordered = true, .device = text_copy(capture->device), .batch_size = capture->batch_size};
    const Layer *last_outer = NULL;
    Gpu gpu;
    gpu_find(DEFAULT_GPU, &gpu, NULL);
    for (const Layer *layer = capture->layers; layer < capture->layers + capture->layer_count;
         layer++) {
        const OperatorList *list = model_operators(capture, layer);
        int first = profile.op_count;
        if (list) {
            add_operators(&profile, &gpu, layer, list);
        } else {
            ProfileOp *op =
                profile_add_op(&profile, layer->op ? layer->op : layer->name, layer->shapes);
            add_share(&op->forward, &layer->forward, 1);
            add_share(&op->backward, &layer->backward, 1);
        }
        const Layer *outer = find_outer(graph, layer->id);
        if (outer && outer == last_outer)
            profile.modules[profile.module_count - 1].end = profile.op_count;
        else if (outer || layer->path)
            APPEND(profile.modules, profile.module_count,
                   (ModuleCall){.label = text_copy((outer ? outer : layer)->name),
                                .first = first,
                                .end = profile.op_count,
                                .whole = true});
        last_outer = outer;
        profile.has_backward |= !isnan(layer->backward.ms);
    }
    return profile;
}
