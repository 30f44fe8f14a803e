#include "optimize/parting.h"

#include <math.h>

/* Until one has been tried: the share of the micro-batches that are taken to wait for the work that
 * a parting of a rank moves, and of a chunk. */
static const double RANK_HOPE = 0.4, CHUNK_HOPE = 0.07;
/* Of what the bound lacks: the least and the most that a side is taken to gain. */
static const double LEAST_GAIN = 0.01, MOST_GAIN = 3;
static const double ROUNDING = 1e-6;

/* The work of one chunk or, for the chunk after the last, of them all. */
typedef struct {
    const Pipeline *pipeline;
    const Portions *portions;
    int rank, chunk;
    double mean_ms; /* in the relaxation's blend */
    PartingSide sides[2];
} Measure;

Pseudocost *pseudocosts_new(const Pipeline *pipeline)
{
    return NEW(Pseudocost, 2L * pipeline->shape.ranks * (pipeline->shape.chunks + 1));
}

void pseudocosts_learn(PartingSide side, double gain_ms)
{
    if (!side.cost)
        return;
    side.cost->sum += fmax(0, gain_ms) / side.moved_ms;
    side.cost->count++;
}

static double work_of(const Measure *measure, int portion)
{
    const Portions *portions = measure->portions;
    if (measure->chunk == portions->chunks)
        return portions_work_ms(portions, portion);
    return load_ms(
        &portions_stretch(portions, measure->pipeline, measure->rank, portion, measure->chunk)
             ->least);
}

/* The share that the blend takes of a portion of the rank, at that place of the basis. */
static double share_at(const Measure *measure, const Relaxation *relaxation, int place)
{
    double share = relaxation->values[place];
    return relaxation->basis[place].group == measure->rank + 1 && share > ROUNDING ? share : 0;
}

static void weigh_blend(Measure *measure, const Relaxation *relaxation, const Domains *domains)
{
    for (int place = 1; place < relaxation->size; place++)
        if (share_at(measure, relaxation, place) > 0)
            measure->mean_ms += relaxation->values[place] * (1 + ROUNDING) *
                                work_of(measure, relaxation->basis[place].index);
    Window gap = {-INFINITY, INFINITY};
    for (int i = domains->first[measure->rank + 1]; i < domains->first[measure->rank + 2]; i++) {
        double ms = work_of(measure, domains->items[i]);
        if (ms > measure->mean_ms)
            gap.most_ms = MIN(gap.most_ms, ms);
        else
            gap.least_ms = MAX(gap.least_ms, ms);
    }
    for (int place = 1; place < relaxation->size && isfinite(gap.most_ms - gap.least_ms); place++) {
        double share = share_at(measure, relaxation, place);
        double ms = share > 0 ? work_of(measure, relaxation->basis[place].index) : 0;
        measure->sides[0].moved_ms += share * fmax(0, ms - gap.least_ms);
        measure->sides[1].moved_ms += share * fmax(0, gap.most_ms - ms);
    }
}

/* 0 if the blend would stay on one side. */
static double promise_of(const Measure *measure, double lack_ms)
{
    Shape shape = measure->pipeline->shape;
    double hope = shape.microbatches * (measure->chunk == shape.chunks ? RANK_HOPE : CHUNK_HOPE);
    double promise = 1;
    for (const PartingSide *side = measure->sides; side < measure->sides + 2; side++) {
        double gain_ms = side->moved_ms * (side->cost->sum + hope) / (side->cost->count + 1);
        bool moves = side->moved_ms > ROUNDING * measure->mean_ms;
        promise *= moves ? CLAMP(gain_ms / lack_ms, LEAST_GAIN, MOST_GAIN) : 0;
    }
    return promise;
}

static Parting halve(const Domains *domains)
{
    int group = 1;
    while (domains->first[group + 1] - domains->first[group] == 1)
        group++;
    int count = domains->first[group + 1] - domains->first[group];
    Parting parting = {.group = group, .upper = NEW(bool, count)};
    for (int i = 0; i < count; i++)
        parting.upper[i] = 2 * i >= count;
    return parting;
}

static Parting part_at_mean(const Measure *measure, const Domains *domains)
{
    int group = measure->rank + 1, first = domains->first[group];
    int count = domains->first[group + 1] - first;
    Parting parting = {group, NEW(bool, count), {measure->sides[0], measure->sides[1]}};
    for (int i = 0; i < count; i++)
        parting.upper[i] = work_of(measure, domains->items[first + i]) > measure->mean_ms;
    return parting;
}

Parting parting_choose(const Pipeline *pipeline, const Portions *portions,
                       const Relaxation *relaxation, const Domains *domains, Pseudocost *costs,
                       double lack_ms)
{
    Shape shape = pipeline->shape;
    Measure best = {0};
    double most = 0;
    for (int rank = 0; rank < shape.ranks; rank++)
        for (int chunk = shape.chunks; chunk >= (shape.chunks == 1); chunk--, costs += 2) {
            Measure measure = {pipeline, portions, rank, chunk, .sides = {{costs}, {costs + 1}}};
            weigh_blend(&measure, relaxation, domains);
            double promise = promise_of(&measure, lack_ms);
            if (promise > most) {
                most = promise;
                best = measure;
            }
        }
    return best.portions ? part_at_mean(&best, domains) : halve(domains);
}
