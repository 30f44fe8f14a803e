#include "tui/listing.h"

#include "base/alloc.h"

#include <math.h>
#include <string.h>

static bool has_parts(const Session *session, int position)
{
    return session->now.model->layers[session->now.plan.order[position]].parts != RECORDED_PARTS;
}

/* Goes along the positions, and prices a run of like layers once. Starts as {study}. */
typedef struct {
    Study study;
    PricedOps priced;
    Breakdown breakdown;
    const Variant *variant;
    int layer;
} PartWalk;

static const Breakdown *walk_to(PartWalk *walk, int position)
{
    const Job *job = &walk->study.setup->job;
    const Variant *variant = study_variant(&walk->study, position);
    int layer = walk->study.plan->order[position];
    if (variant != walk->variant || !layers_cost_alike(job, walk->layer, layer)) {
        Job shown = study_shown_job(&walk->study);
        study_breakdown(&walk->study, &shown, position, &walk->priced, &walk->breakdown);
    }
    walk->variant = variant;
    walk->layer = layer;
    return &walk->breakdown;
}

bool listing_categories(const Session *session, int first, int end, double ms[CATEGORY_COUNT])
{
    if (!has_parts(session, first))
        return false;
    PartWalk walk = {.study = session_study(session)};
    memset(ms, 0, CATEGORY_COUNT * sizeof *ms);
    for (int position = first; position < end; position++) {
        const Breakdown *own = walk_to(&walk, position);
        for (const PartCost *part = own->parts; part < own->parts + own->count; part++)
            ms[part->category] += part->forward_ms + part->backward_ms;
    }
    priced_ops_free(&walk.priced);
    return true;
}

static double parts_ms(const Session *session, int first, int end)
{
    double ms[CATEGORY_COUNT] = {0}, sum = 0;
    listing_categories(session, first, end, ms);
    for (Category category = 0; category < CATEGORY_COUNT; category++)
        sum += ms[category];
    return sum;
}

void listing_measure(const Session *session, int first, int end, double values[HEAT_COUNT])
{
    Study study = session_study(session);
    const Setup *setup = session->setup;
    const PrefixSums *sums = &session->predictor.sums;
    bool alone = end == first + 1;
    Load load = study_load(&study, first, end);
    bool no_saved = !(alone ? study_cost(&study, first)->saved_known : setup->saved_known);
    bool no_weights =
        alone ? isnan(setup->sizes[sums->order[first]].parameter_bytes) : !setup->parameters_known;
    bool no_output =
        !setup->outputs_known ||
        (sums->cuts[end].bytes == 0 && isnan(setup->sizes[sums->order[end - 1]].output_bytes));
    values[HEAT_TIME] = study.shows_decode ? parts_ms(session, first, end) : load_ms(&load);
    values[HEAT_KEPT] = no_saved ? NAN : load.saved_bytes + load.replayed_bytes;
    if (setup->traits & SERVES)
        values[HEAT_KEPT] = load.kv_bytes * study_cached_tokens(&study);
    values[HEAT_WEIGHTS] = no_weights ? NAN : load.parameter_bytes;
    values[HEAT_SEND] = no_output ? NAN : study_shown_share(&study) * sums->cuts[end].bytes;
}

const char *listing_heat_name(const Session *session, Heat heat)
{
    static const char *const names[] = {"time", "kept", "weights", "send"};
    if (heat == HEAT_TIME && prediction_decodes(&session->prediction))
        return session->shows_prefill ? "prefill" : "decode";
    return heat == HEAT_KEPT && session->setup->traits & SERVES ? "cache" : names[heat];
}

/* Whether layers' figures change with the cuts: where stages differ, or the cuts decide the batch.
 */
static bool follows_cuts(const Session *session)
{
    return session->setup->variants.count > 1 || prediction_decodes(&session->prediction);
}

PartCost listing_part(const Session *session, ListRow row)
{
    PartWalk walk = {.study = session_study(session)};
    PartCost part = walk_to(&walk, row.first)->parts[row.part - 1];
    priced_ops_free(&walk.priced);
    if (session->setup->traits & SERVES)
        part.saved_bytes = part.kv_bytes * study_cached_tokens(&walk.study);
    return part;
}

const char *listing_name(const Layer *layer)
{
    return layer->parts == RECORDED_PARTS && layer->path && *layer->path ? layer->path
                                                                         : layer->name;
}

static void take_model(Listing *listing, const Model *model)
{
    model_release(listing->model);
    free(listing->expanded);
    listing->model = model_retain(model);
    listing->expanded = NEW(bool, model->layer_count);
}

/* Folds that were opened stay so, unless the folds change. */
static void take_folds(Listing *listing, Folds folds)
{
    if (folds.count != listing->groups.count ||
        memcmp(folds.items, listing->groups.items, folds.count * sizeof(Fold)) != 0) {
        free(listing->opened);
        listing->opened = NEW(bool, folds.count);
    }
    free(listing->groups.items);
    listing->groups = folds;
}

static int longest_name(const Listing *listing, const Session *session)
{
    enum { FOLD_NAME = 32, PART_NAME = 12, WHAT_IF_MARK = 7, MOST = 90 };
    const Model *model = listing->model;
    int longest = listing->groups.count < model->layer_count ? FOLD_NAME
                  : listing->categories                      ? PART_NAME
                                                             : 0;
    for (const Layer *layer = model->layers; layer < model->layers + model->layer_count; layer++)
        longest =
            MAX(longest, (int)(strnlen(layer->name, MOST) +
                               (listing_name(layer) == layer->name ? 0 : 1 + strlen(layer->path))));
    return MIN(longest, MOST) + (session->setup->job.rewrites.layers ? WHAT_IF_MARK : 0);
}

static void rebuild(Listing *listing, const Session *session)
{
    const Model *model = session->now.model;
    const Plan *plan = &session->now.plan;
    if (listing->model != model)
        take_model(listing, model);
    take_folds(listing, fold_build(model, plan, listing->fold_level));
    free(listing->gutter);
    listing->gutter = gutter_build(model, plan, &listing->lanes);
    double ms[CATEGORY_COUNT];
    listing->categories = 0;
    if (listing_categories(session, 0, plan->layer_count, ms))
        for (Category category = 0; category < CATEGORY_COUNT; category++)
            listing->categories |= ms[category] > 0 ? 1u << category : 0;
    listing->longest_name = longest_name(listing, session);
}

static void measure_all(Listing *listing, const Session *session)
{
    listing->timing = prediction_timing(session->setup, &session->now.plan, &session->prediction);
    memset(listing->most, 0, sizeof listing->most);
    for (int g = 0; g < listing->groups.count; g++) {
        double values[HEAT_COUNT];
        listing_measure(session, listing->groups.items[g].first, listing->groups.items[g].end,
                        values);
        for (int h = 0; h < HEAT_COUNT; h++)
            listing->most[h] = fmax(listing->most[h], values[h]);
    }
}

/* Returns where the next row goes. */
static ListRow *list_parts(PartWalk *walk, ListRow layer, ListRow *next)
{
    int count = walk_to(walk, layer.first)->count;
    for (layer.part = 1; layer.part <= count; layer.part++)
        *next++ = layer;
    return next;
}

static void list_rows(Listing *listing, const Session *session)
{
    const Plan *plan = &session->now.plan;
    size_t most = (listing->categories ? 1 + SLOT_COUNT : 1) * (size_t)plan->layer_count;
    listing->items = alloc_resize(listing->items, most + plan->stage_count, sizeof(ListRow));
    ListRow *next = listing->items;
    PartWalk walk = {.study = session_study(session)};
    for (int stage = 0, group = 0; stage < plan->stage_count; stage++) {
        int at = plan->first[stage], stage_end = plan->first[stage + 1];
        *next++ = (ListRow){.first = at, .end = at, .stage = stage, .group = group};
        while (at < stage_end) {
            int group_end = listing->groups.items[group].end;
            int end = listing->opened[group] ? at + 1 : MIN(group_end, stage_end);
            ListRow row = {.first = at, .end = end, .stage = stage, .group = group};
            *next++ = row;
            if (listing->categories && end == at + 1 && listing->expanded[plan->order[at]])
                next = list_parts(&walk, row, next);
            group += end == group_end;
            at = end;
        }
    }
    listing->count = (int)(next - listing->items);
    listing->rows_revision++;
    priced_ops_free(&walk.priced);
}

void listing_update(Listing *listing, const Session *session)
{
    bool relisted = listing->listing_revision != session->listing_revision;
    bool changed = listing->revision != session->revision;
    if (relisted)
        rebuild(listing, session);
    if (relisted || (changed && follows_cuts(session)))
        measure_all(listing, session);
    if (changed)
        list_rows(listing, session);
    listing->listing_revision = session->listing_revision;
    listing->revision = session->revision;
}

bool listing_expand(Listing *listing, const Session *session, int first, int end)
{
    const int *order = session->now.plan.order;
    bool all = true;
    if (!has_parts(session, first))
        return false;
    for (int position = first; position < end; position++)
        all &= listing->expanded[order[position]];
    for (int position = first; position < end; position++)
        listing->expanded[order[position]] = !all;
    listing->revision = 0;
    return true;
}

void listing_fold(Listing *listing, int level)
{
    listing->fold_level = level;
    listing->groups.count = 0; /* which closes them all */
    listing->revision = listing->listing_revision = 0;
}

void listing_open_group(Listing *listing, int group)
{
    listing->opened[group] = true;
    listing->revision = 0;
}

void listing_free(Listing *listing)
{
    model_release(listing->model);
    free(listing->expanded);
    free(listing->groups.items);
    free(listing->opened);
    free(listing->gutter);
    free(listing->items);
}

int listing_find(const Listing *listing, int position, bool heading)
{
    int low = 0, high = listing->count - 1;
    while (low < high) {
        int middle = (low + high) / 2;
        if (listing->items[middle].end > position)
            high = middle;
        else
            low = middle + 1;
    }
    return low - heading;
}
