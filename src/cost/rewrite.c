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
        for (int i = 0; i < tie->layer_count; i++)
            rewrites->frozen_ties[t] |= rewrite_freezes_all(&rewrites->layers[tie->layers[i]],
                                                            parts_of_layer(model, tie->layers[i]));
        for (int i = 0; rewrites->frozen_ties[t] && tie->bytes > 0 && i < tie->layer_count; i++)
            rewrites->layers[tie->layers[i]].frozen_tie_share +=
                tie->bytes / model->layers[tie->layers[i]].tied_bytes;
    }
}

/* Backward reaches only the trained layers and those that they feed. Where a file gives no weights,
 * any layer may have some. */
static void stop_backward(Rewrites *rewrites, const Model *model)
{
    bool has_weights = false;
    for (int i = 0; i < model->layer_count; i++)
        has_weights |= model->layers[i].parameter_bytes > 0;
    for (int i = 0; i < model->layer_count; i++) {
        const Layer *layer = &model->layers[i];
        Rewrite *rewrite = &rewrites->layers[i];
        double own_bytes = layer->parameter_bytes - rewrite->frozen_tie_share * layer->tied_bytes;
        bool needed = !rewrite_freezes_all(rewrite, parts_of_layer(model, i)) &&
                      (!has_weights || !(own_bytes < 0.5));
        for (int e = model->producers.first[i]; e < model->producers.first[i + 1]; e++)
            needed |= !rewrites->layers[model->producers.layers[e]].skips_backward;
        rewrite->skips_backward = !needed;
    }
}

static const Rewrite unchanged = {.layer_scale = 1, .slot_scales = {[0 ... SLOT_COUNT - 1] = 1}};

bool rewrites_build(Rewrites *rewrites, const Model *model, const Settings *settings, Error *error)
{
    *rewrites = (Rewrites){0};
    if (!settings->freeze && !settings->scale)
        return true;
    rewrites->layers = NEW(Rewrite, model->layer_count);
    rewrites->frozen_ties = NEW(bool, model->tie_count);
    for (int i = 0; i < model->layer_count; i++)
        rewrites->layers[i] = unchanged;
    if (!take_list(rewrites, model, SET_FREEZE, settings->freeze, error) ||
        !take_list(rewrites, model, SET_SCALE, settings->scale, error))
        return false;
    if (settings->freeze) {
        freeze_ties(rewrites, model);
        stop_backward(rewrites, model);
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
                a->frozen_tie_share == b->frozen_tie_share;
    for (int slot = 0; same && a != b && slot < SLOT_COUNT; slot++)
        same = a->frozen[slot] == b->frozen[slot] && a->slot_scales[slot] == b->slot_scales[slot];
    return same;
}

double rewrite_scale(const Rewrite *rewrite, int slot)
{
    return rewrite->layer_scale * (slot == WHOLE_LAYER ? 1 : rewrite->slot_scales[slot]);
}

void rewrite_ops(const Rewrite *rewrite, int recompute, Ops *ops)
{
    for (Op *op = ops->items; op < ops->items + ops->count; op++) {
        Weight *weight = &op->weight;
        op->runs_backward &= !rewrite->skips_backward;
        op->repeated = op->runs_backward && recompute >= op->repeated_from;
        op->time_scale = rewrite_scale(rewrite, op->slot);
        if (!op->runs_backward)
            op->saved_bytes = 0;
        if (!op->runs_backward || rewrite->frozen[op->slot])
            weight->trained = 0;
        else if (rewrite->frozen_tie_share > 0)
            weight->trained = fmax(0, weight->trained - weight->tied * rewrite->frozen_tie_share);
    }
}
