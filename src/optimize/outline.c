#include "optimize/outline.h"

#include <math.h>

static double least_passage_ms(const Setup *setup, int layer)
{
    double ms = INFINITY;
    for (int v = 0; v < MAX(1, setup->variants.least); v++) {
        const Load *load = &setup->variants.items[v].costs[layer].load;
        ms = MIN(ms, load_ms(load) - load->weight_ms);
    }
    return ms;
}

Outline outline_of(const Setup *setup, const Plan *plan, bool is_chain)
{
    const Model *model = setup->model;
    Outline outline = {.setup = setup, .plan = plan, .is_chain = is_chain};
    for (int i = 0; i < model->layer_count; i++) {
        const Load *load = setup_least_load(setup, i);
        load_add(&outline.load, load);
        outline.passage_ms += least_passage_ms(setup, i);
        if (model->layers[i].role == ROLE_BLOCK &&
            (!outline.blocks++ || load_ms(load) < outline.block_ms))
            outline.block_ms = load_ms(load);
    }
    for (int t = 0; t < model->tie_count; t++)
        load_drop_copies(&outline.load, setup->ties[t], MAX(0, model->ties[t].layer_count - 1));
    return outline;
}

static void class_add(LayerClass *class, const Setup *setup, int layer)
{
    const Variants *variants = &setup->variants;
    const Load *plain = setup_least_load(setup, layer), *recomputed = plain;
    if (variants->chooses && variants->stage_count == 1 && variants->device_count == 1) {
        Pricing pricing = variants_pricing(variants, 0, 0);
        plain = &variants->items[pricing.rest].costs[layer].load;
        recomputed = &variants->items[pricing.variant].costs[layer].load;
    }
    if (!class->count++) {
        class->plain = *plain;
        class->recomputed = *recomputed;
    }
    load_lower(&class->plain, plain);
    load_lower(&class->recomputed, recomputed);
}

static void list_classes(Outline *outline)
{
    const Setup *setup = outline->setup;
    const Model *model = setup->model;
    int last = model->layer_count - 1;
    const Load *middle = setup_least_load(setup, last / 2);
    for (int i = 1; i < last; i++) {
        const Load *load = setup_least_load(setup, i);
        class_add(&outline->inner, setup, i);
        if (load_ms(load) >= load_ms(middle) && load->parameter_bytes >= middle->parameter_bytes)
            class_add(&outline->heavy, setup, i);
    }
    class_add(&outline->typical, setup, last / 2);
    outline->typical.count = outline->inner.count;
    for (const Tie *tie = model->ties; tie && tie < model->ties + model->tie_count; tie++)
        for (int i = 0; i < tie->layer_count; i++)
            outline->inner_ties |= tie->layers[i] > 0 && tie->layers[i] < last;
}

static void compare_blocks(Outline *outline)
{
    const Setup *setup = outline->setup;
    const Variants *variants = &setup->variants;
    double most_ms = 0;
    outline->least_repeat_ms = variants->device_count == 1 ? INFINITY : 0;
    outline->has_like_blocks = outline->blocks && outline->blocks == outline->inner.count;
    for (int i = 1; outline->has_like_blocks && i <= outline->inner.count; i++) {
        double ms = 0;
        for (const Variant *variant = variants->items; variant < variants->items + variants->count;
             variant++)
            ms = MAX(ms, load_ms(&variant->costs[i].load) - load_ms(setup_least_load(setup, i)));
        most_ms = MAX(most_ms, ms);
        outline->least_repeat_ms = MIN(outline->least_repeat_ms, ms);
        outline->has_like_blocks = setup_is_block(setup, i) && most_ms <= outline->block_ms;
    }
}

void outline_detail(Outline *outline)
{
    if (outline->sums.setup)
        return;
    outline->sums = prefix_sums_build(outline->setup, outline->plan);
    int count = outline->sums.layer_count;
    Traffic *least = &outline->least_cut, *mean = &outline->mean_cut;
    *least = outline->sums.cuts[1];
    for (const Traffic *cut = outline->sums.cuts + 1; cut < outline->sums.cuts + count; cut++) {
        least->bytes = MIN(least->bytes, cut->bytes);
        least->gradient_bytes = MIN(least->gradient_bytes, cut->gradient_bytes);
        mean->bytes += cut->bytes / (count - 1);
        mean->gradient_bytes += cut->gradient_bytes / (count - 1);
    }
    list_classes(outline);
    compare_blocks(outline);
}

void outline_free(Outline *outline)
{
    prefix_sums_free(&outline->sums);
}

double outline_most_merit(const Outline *outline, int slots)
{
    const Settings *settings = &outline->setup->settings;
    if (settings->objective == OBJECTIVE_CAPACITY)
        return INFINITY;
    double merit = 1000.0 * settings->microbatch_size * slots / load_ms(&outline->load);
    return outline->setup->schedule->order
               ? fmin(merit, 1000.0 * settings->global_batch / outline->passage_ms)
               : merit;
}
