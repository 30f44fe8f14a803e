#include "optimize/chain.h"

#include "base/alloc.h"

#include <math.h>

/* Pairs of places that one round may try, over all stages. */
static const double ROUND_PAIRS = 1e6, ROUGH_PAIRS = 2e4;

/* One place for one cut, and the best way to reach it. */
typedef struct {
    int place, before;
    double value;
} Choice;

typedef struct {
    const Cutter *cutter;
    Plan *plan;
    bool balances;
    double limit;
    Choice *choices;
    int choice_count;
    int width, stride; /* choices for each cut, and the places between them */
    bool exact;
} Round;

static double ms_before(const PrefixSums *sums, const Places *places, int place)
{
    return load_ms(&sums->least_before[places->positions[place]]);
}

/* How many places have less than that much time before them. */
static int places_below(const PrefixSums *sums, const Places *places, double ms)
{
    int low = 0, high = places->count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (ms_before(sums, places, middle) < ms)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool chain_spread(const PrefixSums *sums, const Places *places, int stage_count, Plan *plan)
{
    if (places->count <= stage_count)
        return false;
    int *sizes = NEW(int, stage_count), last = places->count - 1;
    for (int s = 1, before = 0; s <= stage_count; s++) {
        int place = places_below(sums, places, ms_before(sums, places, last) * s / stage_count);
        place = s == stage_count ? last : CLAMP(place, before + 1, last - (stage_count - s));
        sizes[s - 1] = places->positions[place] - places->positions[before];
        before = place;
    }
    plan_set_sizes(plan, sizes, stage_count);
    free(sizes);
    return true;
}

static void add_choice(Round *round, int place)
{
    APPEND(round->choices, round->choice_count, (Choice){place, -1, INFINITY});
}

/* The places from `low` to `high` that this round tries for a cut; pins always among them. */
static void list_choices(Round *round, int cut, int low, int high)
{
    const Places *places = round->cutter->places;
    int stride = 1;
    if (high - low >= round->width) {
        int now = CLAMP(places_find(places, round->plan->first[cut]), low, high);
        stride = MIN(round->stride, (high - low) / round->width + 1);
        low = now - MIN(round->width / 2, (now - low) / stride) * stride;
        high = MIN(high, now + round->width / 2 * stride);
        round->exact = false;
    }
    for (int place = low, next = low; place <= high; place = MIN(next, places->reach[place])) {
        add_choice(round, place);
        next += place == next ? stride : 0;
        if (place == places->count - 1 || places->reach[place] <= place)
            break;
    }
}

/* Finds the best way to a choice from those of the cut before, which end at `end`. */
static void reach_choice(Round *round, int stage, int first, int end, Choice *choice)
{
    const Cutter *cutter = round->cutter;
    const Places *places = cutter->places;
    double end_ms = ms_before(cutter->sums, places, choice->place);
    for (int i = end - 1; i >= first; i--) {
        const Choice *before = &round->choices[i];
        if (before->place >= choice->place || before->value >= choice->value)
            continue;
        double ms = (end_ms - ms_before(cutter->sums, places, before->place)) /
                    round->plan->replicas[stage];
        if (ms > cutter->most_ms || places->reach[before->place] < choice->place)
            break;
        double value = round->balances ? before->value + ms * ms : before->value;
        if (value >= choice->value)
            continue;
        double score = cutter->score(cutter->context, stage, places->positions[before->place],
                                     places->positions[choice->place]);
        value = round->balances ? value : MAX(value, score);
        if (score <= round->limit && value < choice->value)
            *choice = (Choice){choice->place, i, value};
        problem_spend(cutter->problem, 2);
    }
}

static double run_round(Round *round)
{
    const Cutter *cutter = round->cutter;
    const Places *places = cutter->places;
    Plan *plan = round->plan;
    int last = places->count - 1, first = 0;
    double total_ms = ms_before(cutter->sums, places, last), replicas_after = 0,
           replicas_before = 0;
    for (int s = 0; s < plan->stage_count; s++)
        replicas_after += plan->replicas[s];
    round->choice_count = 0;
    add_choice(round, 0);
    round->choices[0].value = round->balances ? 0 : -INFINITY;
    for (int s = 0; s < plan->stage_count; s++) {
        int end = round->choice_count, left = plan->stage_count - 1 - s;
        replicas_before += plan->replicas[s];
        replicas_after -= plan->replicas[s];
        int low =
            left ? places_below(cutter->sums, places, total_ms - replicas_after * cutter->most_ms)
                 : last;
        int high = places_below(cutter->sums, places,
                                nextafter(replicas_before * cutter->most_ms, INFINITY)) -
                   1;
        list_choices(round, s + 1, MAX(low, s + 1), MIN(high, last - left));
        for (int i = end; i < round->choice_count; i++)
            reach_choice(round, s, first, end, &round->choices[i]);
        first = end;
        if (problem_spend(cutter->problem, round->choice_count - end)) {
            round->exact = false;
            return INFINITY;
        }
    }
    if (first == round->choice_count || round->choices[first].before < 0)
        return INFINITY;
    for (int s = plan->stage_count, i = first; s > 0; i = round->choices[i].before)
        plan->first[s--] = places->positions[round->choices[i].place];
    return round->choices[first].value;
}

static double run_rounds(Round *round)
{
    enum { MOST_REPEATS = 8 };
    double best = INFINITY;
    double pairs = round->cutter->rough ? ROUGH_PAIRS : ROUND_PAIRS;
    round->width = MAX(8, (int)sqrt(pairs / round->plan->stage_count));
    round->stride = round->cutter->places->count / round->width + 1;
    for (int repeats = 0; repeats < MOST_REPEATS;) {
        round->exact = true;
        double value = run_round(round);
        bool gained = value < best;
        best = fmin(best, value);
        if (round->exact || (round->stride == 1 && !gained))
            break;
        repeats += round->stride == 1;
        round->stride = MAX(1, round->stride * 4 / round->width);
    }
    free(round->choices);
    return best;
}

double chain_least_worst(const Cutter *cutter, Plan *plan, bool *exact)
{
    Round round = {cutter, plan, .limit = INFINITY};
    double worst = run_rounds(&round);
    *exact = round.exact;
    return worst;
}

void chain_balance(const Cutter *cutter, double limit, Plan *plan)
{
    run_rounds(&(Round){.cutter = cutter, .plan = plan, .balances = true, .limit = limit});
}
