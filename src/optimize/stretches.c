#include "optimize/stretches.h"

#include "base/scramble.h"

#include <string.h>

static uint64_t hash_figures(uint64_t hash, const void *figures, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += sizeof hash) {
        uint64_t bits;
        memcpy(&bits, (const char *)figures + at, sizeof bits);
        hash = scramble(hash + bits);
    }
    return hash;
}

/* By position. The caller frees them. */
static uint64_t *list_kinds(const PrefixSums *sums)
{
    const Variants *variants = &sums->setup->variants;
    uint64_t *kinds = NEW(uint64_t, sums->layer_count);
    for (int i = 0; i < sums->layer_count; i++) {
        kinds[i] = prefix_sums_blocks(sums, i, i + 1);
        for (int v = 0; v < variants->count; v++)
            kinds[i] = hash_figures(kinds[i], &variants->items[v].costs[sums->order[i]].load,
                                    sizeof(Load));
    }
    return kinds;
}

typedef struct {
    const PrefixSums *sums;
    const Places *places;
    uint64_t *kinds;
    double most_ms;
    int *last_end;    /* by place: where a stage that starts there may end */
    int *least_ahead; /* by place: the stages that it takes from there on */
} RunLister;

static Load least_between(const RunLister *lister, int from, int to)
{
    const Load *before = lister->sums->least_before;
    const int *at = lister->places->positions;
    return load_between(&before[at[from]], &before[at[to]]);
}

static double work_between(const RunLister *lister, int from, int to)
{
    Load least = least_between(lister, from, to);
    return load_ms(&least);
}

static void find_ends(RunLister *lister)
{
    int last = lister->places->count - 1;
    for (int from = last - 1; from >= 0; from--) {
        int to = from;
        while (to < lister->places->reach[from] &&
               work_between(lister, from, to + 1) <= lister->most_ms)
            to++;
        lister->last_end[from] = to;
        lister->least_ahead[from] = to > from ? 1 + lister->least_ahead[to] : last + 1;
    }
}

/* The order of the layers matters only where the first few blocks are recomputed. */
static void add_run(const RunLister *lister, Stretches *own, int from, int to)
{
    const Variants *variants = &lister->sums->setup->variants;
    uint64_t kind = to - from;
    for (int i = lister->places->positions[from]; i < lister->places->positions[to]; i++)
        kind = (variants->partial || variants->chooses ? scramble(kind) : kind) + lister->kinds[i];
    int index = 0;
    while (index < own->count && own->items[index].kind != kind)
        index++;
    if (index == own->count)
        APPEND(own->items, own->count,
               (Stretch){from, to - from, kind, least_between(lister, from, to)});
    APPEND(own->runs, own->run_count, (LayerRun){from, to, index});
}

Stretches *stretches_list(const Pipeline *pipeline, const PrefixSums *sums, const Places *places,
                          double most_ms)
{
    RunLister lister = {.sums = sums,
                        .places = places,
                        .kinds = list_kinds(sums),
                        .most_ms = most_ms,
                        .last_end = NEW(int, places->count),
                        .least_ahead = NEW(int, places->count)};
    find_ends(&lister);
    Stretches *stages = NEW(Stretches, pipeline->stage_count);
    for (int s = 0, latest = 0; s < pipeline->stage_count; s++) {
        int later = pipeline->stage_count - 1 - s, last = places->count - 1 - later;
        for (int from = s; from <= latest && from < last; from++)
            for (int to = from + 1; to <= MIN(last, lister.last_end[from]); to++)
                if (lister.least_ahead[to] <= later)
                    add_run(&lister, &stages[s], from, to);
        latest = MIN(last, lister.last_end[latest]);
        problem_spend(pipeline->problem, stages[s].run_count);
    }
    free(lister.kinds);
    free(lister.last_end);
    free(lister.least_ahead);
    return stages;
}

void stretches_free(Stretches *stages, int stage_count)
{
    for (int s = 0; s < stage_count; s++) {
        free(stages[s].items);
        free(stages[s].runs);
    }
    free(stages);
}

void stretches_link(const Stretches *stages, int stage_count, int place_count, bool *allowed,
                    int stride)
{
    enum { REACHED = 1, LINKED = 2 }; /* from the start; and to the end as well */
    unsigned char *cuts = NEW(unsigned char, (size_t)(stage_count + 1) * place_count), *cut = cuts;
    bool *used = NEW(bool, stride);
    cuts[0] = REACHED;
    for (int s = 0; s < stage_count; s++, cut += place_count, allowed += stride)
        for (const LayerRun *run = stages[s].runs; run < stages[s].runs + stages[s].run_count;
             run++)
            cut[place_count + run->to] |= allowed[run->stretch] & cut[run->from];
    cut[place_count - 1] *= LINKED;
    for (int s = stage_count - 1; s >= 0; s--) {
        cut -= place_count;
        allowed -= stride;
        memset(used, 0, stride);
        for (const LayerRun *run = stages[s].runs; run < stages[s].runs + stages[s].run_count;
             run++)
            if (allowed[run->stretch] && cut[run->from] && cut[place_count + run->to] == LINKED) {
                cut[run->from] = LINKED;
                used[run->stretch] = true;
            }
        memcpy(allowed, used, stride);
    }
    free(cuts);
    free(used);
}
