#include "cost/rewrite.h"

#include "base/alloc.h"
#include "model/selection.h"

#include <math.h>

static const double LARGEST_SCALE = 1e6;

void rewrite_freeze(Rewrite *rewrite, int slot, bool frozen)
{
    for (int s = 0; s < SLOT_COUNT; s++)
        if (slot == WHOLE_LAYER || slot == s)
            rewrite->frozen[s] = frozen;
}

static bool take_factor(char *entry, double *factor, Error *error)
{
    const char *value = selection_cut_value(entry);
    if (!value)
        return fail(error, "'%.60s' is not LAYER=X, such as %.60s=0.5", entry, entry);
    return parse_number(value, factor, error) &&
           (*factor <= LARGEST_SCALE ||
            fail(error, "'%.40s' is more than %g", value, LARGEST_SCALE));
}

static bool take_list(Rewrites *rewrites, const Model *model, SettingId id, const char *list,
                      Error *error)
{
    Strings entries = selection_split(list);
    Error cause;
    bool ok = true;
    for (int i = 0; ok && i < entries.count; i++) {
        double factor = 1;
        Slots slots = {0};
        ok = (id == SET_FREEZE || take_factor(entries.items[i], &factor, &cause)) &&
             slots_find(model, entries.items[i], &slots, &cause);
        for (const Slot *slot = slots.items; slot < slots.items + slots.count; slot++) {
            Rewrite *rewrite = &rewrites->layers[slot->layer];
            if (id == SET_FREEZE)
                rewrite_freeze(rewrite, slot->slot, true);
            else if (slot->slot == WHOLE_LAYER)
                rewrite->layer_scale = factor;
            else
                rewrite->slot_scales[slot->slot] = factor;
        }
        free(slots.items);
    }
    strings_free(&entries);
    return ok || fail_usage(error, "%s: %s", setting_table[id].name, cause.message);
}

bool rewrite_freezes_all(const Rewrite *rewrite, const PartList *parts)
{
    for (int slot = 0; slot < parts->count; slot++)
        if (!rewrite->frozen[slot])
            return false;
    return true;
}

/* A shared weight is one tensor, so freezing any of its users freezes it for all. */
static void freeze_ties(Rewrites *rewrites, const Model *model)
{
    for (int t = 0; t < model->tie_count; t++) {
        const Tie *tie = &model->ties[t];
        rewrites->frozen_ties[t] = tie->frozen;
        for (int i = 0; i < tie->layer_count; i++)
            rewrites->frozen_ties[t] |= rewrite_freezes_all(&rewrites->layers[tie->layers[i]],
                                                            parts_of_layer(model, tie->layers[i]));
        for (int i = 0; rewrites->frozen_ties[t] && tie->bytes > 0 && i < tie->layer_count; i++)
            rewrites->layers[tie->layers[i]].frozen_tie_share +=
                tie->bytes / model->layers[tie->layers[i]].tied_bytes;
    }
}

/* Whether, as it was captured, none of its operators ran backward. */
static bool lacks_backward(const OperatorList *list)
{
    for (int i = 0; list && i < list->count; i++)
        if (!list->items[i].no_backward)
            return false;
    return list != NULL;
}

/* Whether a capture found weights in it, and all of them frozen. */
static bool was_frozen(const OperatorList *list)
{
    double weights = 0, frozen = 0;
    for (int i = 0; list && i < list->count; i++) {
        weights += list->items[i].weights;
        frozen += list->items[i].frozen;
    }
    return weights > 0 && frozen == weights;
}

/* Backward reaches only the trained layers and those that they feed. Where a file gives no weights,
 * any layer may have some. A capture knows which ran backward, until more is frozen. */
static void stop_backward(Rewrites *rewrites, const Model *model, bool freezes)
{
    bool has_weights = false;
    for (int i = 0; i < model->layer_count; i++)
        has_weights |= model->layers[i].parameter_bytes > 0;
    for (int i = 0; i < model->layer_count; i++) {
        const Layer *layer = &model->layers[i];
        Rewrite *rewrite = &rewrites->layers[i];
        double own_bytes = layer->parameter_bytes - rewrite->frozen_tie_share * layer->tied_bytes;
        const OperatorList *list = model_operators(model, layer);
        bool trained = !rewrite_freezes_all(rewrite, parts_of_layer(model, i)) &&
                       (!has_weights || !(own_bytes < 0.5)) && !was_frozen(list);
        bool needed = (trained || !freezes) && !lacks_backward(list);
        for (int e = model->producers.first[i]; e < model->producers.first[i + 1]; e++)
            needed |= !rewrites->layers[model->producers.layers[e]].skips_backward;
        rewrite->skips_backward = !needed;
    }
}

static const Rewrite unchanged = {.layer_scale = 1, .slot_scales = {[0 ... SLOT_COUNT - 1] = 1}};

/* Where a file names no blocks, every layer counts as one. */
static void offload_first(Rewrites *rewrites, const Model *model, int count)
{
    bool has_blocks = false;
    for (int i = 0; i < model->layer_count; i++)
        has_blocks |= model->layers[i].role == ROLE_BLOCK;
    for (int i = 0; i < model->layer_count && count; i++) {
        rewrites->layers[i].offloaded = !has_blocks || model->layers[i].role == ROLE_BLOCK;
        count -= rewrites->layers[i].offloaded;
    }
}

bool rewrites_build(Rewrites *rewrites, const Model *model, const Settings *settings,
                    const Workload *work, Error *error)
{
    *rewrites = (Rewrites){0};
    int offloaded = work->phase == PHASE_TRAIN ? settings->offload_layers : 0;
    bool freezes = settings->freeze || work->lora_rank, captured = model->traits & HAS_OPERATORS;
    if (!freezes && !settings->scale && !offloaded && !captured)
        return true;
    rewrites->layers = NEW(Rewrite, model->layer_count);
    rewrites->frozen_ties = NEW(bool, model->tie_count);
    for (int i = 0; i < model->layer_count; i++)
        rewrites->layers[i] = unchanged;
    if (!take_list(rewrites, model, SET_FREEZE, settings->freeze, error) ||
        !take_list(rewrites, model, SET_SCALE, settings->scale, error))
        return false;
    offload_first(rewrites, model, offloaded);
    for (int i = 0; work->lora_rank && i < model->layer_count; i++)
        if (model->layers[i].role != ROLE_BLOCK)
            rewrite_freeze(&rewrites->layers[i], WHOLE_LAYER, true);
    if (freezes || captured) {
        freeze_ties(rewrites, model);
        stop_backward(rewrites, model, freezes);
    }
    return true;
}

void rewrites_free(Rewrites *rewrites)
{
    free(rewrites->layers);
    free(rewrites->frozen_ties);
}

const Rewrite *rewrites_of(const Rewrites *rewrites, int layer)
{
    return rewrites->layers ? &rewrites->layers[layer] : &unchanged;
}

bool rewrite_equal(const Rewrite *a, const Rewrite *b)
{
    bool same = a->skips_backward == b->skips_backward && a->layer_scale == b->layer_scale &&
                a->frozen_tie_share == b->frozen_tie_share && a->offloaded == b->offloaded;
    for (int slot = 0; same && a != b && slot < SLOT_COUNT; slot++)
        same = a->frozen[slot] == b->frozen[slot] && a->slot_scales[slot] == b->slot_scales[slot];
    return same;
}

double rewrite_scale(const Rewrite *rewrite, int slot)
{
    return rewrite->layer_scale * (slot == WHOLE_LAYER ? 1 : rewrite->slot_scales[slot]);
}

static bool feeds_only_frozen(const Rewrite *rewrite, const Op *op)
{
    for (int slot = 0; op->fed_by && slot < FIRST_GROUP_SLOT; slot++)
        if (op->fed_by >> slot & 1 && !rewrite->frozen[slot])
            return false;
    return op->fed_by;
}

static void freeze_op(const Rewrite *rewrite, const Workload *work, Op *op)
{
    Weight *weight = &op->weight;
    op->runs_backward &= !rewrite->skips_backward && !feeds_only_frozen(rewrite, op);
    op->repeated *= !rewrite->skips_backward;
    if (!op->runs_backward || rewrite->frozen[op->slot] || (work->lora_rank && !weight->adapter))
        weight->trained = 0;
    else if (rewrite->frozen_tie_share > 0)
        weight->trained = fmax(0, weight->trained - weight->tied * rewrite->frozen_tie_share);
    if (!op->runs_backward || (op->saves_for_weight && weight->trained == 0))
        op->saved_bytes = 0;
}

static double repeated_share(const Op *op, const Engine *engine, int recompute)
{
    if (!op->runs_backward || !op->in_block || recompute == RECOMPUTE_NONE)
        return 0;
    if (recompute == RECOMPUTE_FULL)
        return 1;
    if (op->selective && engine->selective_attention)
        return engine->selective_attention;
    if (op->kind == OP_ATTENTION || op_group(op) == GROUP_CP)
        return 0;
    if (op->kind == OP_MATMUL || op->kind == OP_COLLECTIVE)
        return engine->selective_products;
    return engine->selective_pointwise;
}

static double kept_bytes(const Ops *ops, const Op *op)
{
    if (!op->runs_backward)
        return 0;
    if (!ops->checkpointed || !op->in_block)
        return op->saved_bytes > 0 ? (1 - op->repeated) * op->saved_bytes : 0;
    return (op == ops->items ? ops->input_bytes : 0) + (1 - op->repeated) * op->result_bytes;
}

/* What the layer would keep goes to the host after forward, and comes back for backward. */
static void offload(const Workload *work, Ops *ops)
{
    double bytes = 0;
    for (Op *op = ops->items; op < ops->items + ops->count; op++) {
        bytes += op->kept_bytes;
        op->kept_bytes = 0;
    }
    *ops_add(ops) = (Op){.name = "offload",
                         .kind = OP_COLLECTIVE,
                         .slot = FIRST_GROUP_SLOT + GROUP_HOST,
                         .forward.moved_bytes = bytes,
                         .backward.moved_bytes = bytes,
                         .hidden = work->engine.sync_hidden,
                         .runs_backward = true,
                         .time_scale = 1};
}

/* Whether the model's own checkpointing, as a capture found it, repeats any of them. */
static bool repeats_already(const Ops *ops)
{
    for (const Op *op = ops->items; op < ops->items + ops->count; op++)
        if (op->repeated > 0)
            return true;
    return false;
}

void rewrite_ops(const Rewrite *rewrite, const Workload *work, int recompute, Ops *ops)
{
    recompute = repeats_already(ops) ? RECOMPUTE_NONE : recompute;
    const Engine *engine = &work->engine;
    double unfused = 1 + engine->extra_saved * workload_unfused(work);
    ops->checkpointed = recompute == RECOMPUTE_FULL ||
                        (recompute == RECOMPUTE_SELECTIVE && engine->selective_pointwise);
    ops->offloaded = rewrite->offloaded;
    for (Op *op = ops->items; op < ops->items + ops->count; op++) {
        freeze_op(rewrite, work, op);
        op->saved_bytes *= op->in_block ? unfused : 1;
        op->repeated += repeated_share(op, engine, recompute);
        op->kept_bytes = kept_bytes(ops, op);
        op->time_scale = rewrite_scale(rewrite, op->slot);
    }
    if (rewrite->offloaded)
        offload(work, ops);
}
