#include "optimize/places.h"

#include "base/alloc.h"
#include "framework/target.h"

/* By position: how many forbidden cuts a cut just before it would be. */
static int *count_bans(const Problem *problem, const int *order, int count)
{
    const Model *model = problem->setup.model;
    int *bans = NEW(int, count + 1), *after = NEW(int, model->layer_count);
    for (int i = 0; i < count; i++)
        after[order[i]] = i + 1;
    for (int i = 0; problem->has_forbidden && i < count; i++) {
        int partner = problem->base.forbidden[order[i]] ? plan_partner(model, order[i]) : -1;
        if (partner >= 0) {
            bans[MIN(i + 1, after[partner])]++;
            bans[MAX(i + 1, after[partner])]--;
        }
    }
    for (int i = 1; i <= count; i++)
        bans[i] += bans[i - 1];
    free(after);
    return bans;
}

Places problem_places(const Problem *problem, const int *order, int count)
{
    Places places = {NEW(int, count + 1), NEW(int, count + 1)};
    int *bans = count_bans(problem, order, count), unreached = 0;
    for (int i = 0; i <= count; i++) {
        bool inner = i > 0 && i < count;
        bool allowed = !inner || (!bans[i] && target_allows_cut(problem->setup.settings.target,
                                                                problem->setup.model, order[i]));
        if (allowed)
            places.positions[places.count++] = i;
        if (i == count || (inner && problem->segments[order[i]] != problem->segments[order[i - 1]]))
            while (unreached < places.count - allowed)
                places.reach[unreached++] = places.count - 1;
    }
    free(bans);
    return places;
}

void places_free(Places *places)
{
    free(places->positions);
    free(places->reach);
}

int places_find(const Places *places, int position)
{
    int low = 0, high = places->count - 1;
    while (low < high) {
        int middle = (low + high) / 2;
        if (places->positions[middle] < position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
