#include "tui/listing.h"

#include "base/alloc.h"

#include <math.h>
#include <string.h>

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
    values[HEAT_TIME] = load_ms(&load);
    values[HEAT_KEPT] = no_saved ? NAN : load.saved_bytes + load.replayed_bytes;
    values[HEAT_WEIGHTS] = no_weights ? NAN : load.parameter_bytes;
    values[HEAT_SEND] = no_output ? NAN : sums->cuts[end].bytes;
}

static void free_listing(Listing *listing)
{
    free(listing->groups.items);
    free(listing->opened);
    free(listing->gutter);
}

static void rebuild(Listing *listing, const Session *session)
{
    const Model *model = session->now.model;
    const Plan *plan = &session->now.plan;
    free_listing(listing);
    listing->groups = fold_build(model, plan, listing->fold_level);
    listing->opened = NEW(bool, listing->groups.count);
    listing->gutter = gutter_build(model, plan, &listing->lanes);
    listing->timing = prediction_timing(session->setup, plan, &session->prediction);
    listing->longest_name = listing->groups.count < model->layer_count ? 32 : 0;
    for (int i = 0; i < model->layer_count; i++)
        listing->longest_name = MAX(listing->longest_name, (int)strnlen(model->layers[i].name, 90));
    memset(listing->most, 0, sizeof listing->most);
    for (int g = 0; g < listing->groups.count; g++) {
        double values[HEAT_COUNT];
        listing_measure(session, listing->groups.items[g].first, listing->groups.items[g].end,
                        values);
        for (int h = 0; h < HEAT_COUNT; h++)
            listing->most[h] = fmax(listing->most[h], values[h]);
    }
}

static void list_rows(Listing *listing, const Plan *plan)
{
    listing->items =
        alloc_resize(listing->items, plan->layer_count + plan->stage_count, sizeof(ListRow));
    ListRow *row = listing->items;
    for (int stage = 0, group = 0; stage < plan->stage_count; stage++) {
        int at = plan->first[stage], stage_end = plan->first[stage + 1];
        *row++ = (ListRow){at, at, stage, group};
        while (at < stage_end) {
            int group_end = listing->groups.items[group].end;
            int end = listing->opened[group] ? at + 1 : MIN(group_end, stage_end);
            *row++ = (ListRow){at, end, stage, group};
            group += end == group_end;
            at = end;
        }
    }
    listing->count = (int)(row - listing->items);
}

void listing_update(Listing *listing, const Session *session)
{
    if (listing->listing_revision != session->listing_revision)
        rebuild(listing, session);
    if (listing->revision != session->revision)
        list_rows(listing, &session->now.plan);
    listing->listing_revision = session->listing_revision;
    listing->revision = session->revision;
}

void listing_fold(Listing *listing, int level)
{
    listing->fold_level = level;
    listing->revision = listing->listing_revision = 0;
}

void listing_open_group(Listing *listing, int group)
{
    listing->opened[group] = true;
    listing->revision = 0;
}

void listing_free(Listing *listing)
{
    free_listing(listing);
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
