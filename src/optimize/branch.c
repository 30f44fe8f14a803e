#include "optimize/branch.h"

#include "base/alloc.h"

#include <math.h>

enum { MOST_REMEMBERED = 1 << 26 };

/* A node at which the stage at hand could end. */
typedef struct {
    int node;
    double workspace_bytes;
} End;

typedef struct {
    const Pipeline *pipeline;
    const Lattice *lattice;
    Problem *problem;
    int *ends, *replicas; /* by stage */
    double *rank_ms;      /* compute given to each rank so far */
    int *visited, visit;  /* by node */
    /* By node and stage: bounds that do not depend on the earlier cuts rule out all that follows.
     */
    bool *pruned;
    double *work_left;
} Brancher;

static bool spend(const Brancher *brancher, long work)
{
    *brancher->work_left -= (double)work;
    return problem_spend(brancher->problem, work) || *brancher->work_left < 0;
}

static double target_ms(const Brancher *brancher)
{
    const Pipeline *pipeline = brancher->pipeline;
    return pipeline_target_ms(brancher->problem, pipeline->shape.ranks, pipeline->replicas);
}

/* Every node above `from` that leaves a stage short enough to be of use. */
static End *list_ends(Brancher *brancher, int variant, int from, int *count)
{
    const Lattice *lattice = brancher->lattice;
    double most_ms = load_ms(&lattice->nodes[from].load) +
                     target_ms(brancher) / brancher->pipeline->shape.microbatches;
    End *ends = NULL;
    *count = 0;
    brancher->visit++;
    APPEND(ends, *count, (End){from});
    for (int i = 0; i < *count; i++) {
        End end = ends[i];
        const Node *node = &lattice->nodes[end.node];
        for (int s = node[0].first_step; (!i || !node->must_cut) && s < node[1].first_step; s++) {
            const Step *step = &lattice->steps[s];
            if (brancher->visited[step->node] == brancher->visit ||
                load_ms(&lattice->nodes[step->node].load) > most_ms)
                continue;
            brancher->visited[step->node] = brancher->visit;
            APPEND(ends, *count,
                   (End){step->node, fmax(end.workspace_bytes,
                                          lattice_step_workspace(lattice, variant, step))});
        }
    }
    return ends;
}

/* Whether the stages after this one could do the work after `node` in time. */
static bool rest_can_keep_up(const Brancher *brancher, int stage, int node)
{
    const Pipeline *pipeline = brancher->pipeline;
    const Lattice *lattice = brancher->lattice;
    int left = pipeline->stage_count - 1 - stage, whole = lattice->node_count - 1;
    if (!left || lattice->nodes[whole].level - lattice->nodes[node].level < left)
        return !left && node == whole;
    return lattice->nodes[node].can_cut &&
           pipeline_can_finish(pipeline, stage + 1, load_ms(&lattice->nodes[node].load),
                               target_ms(brancher));
}

static Load load_by_lattice(const Layers *layers, Pricing pricing)
{
    const Brancher *brancher = layers->source;
    spend(brancher, brancher->lattice->count / 8);
    return lattice_partial_load(brancher->lattice, pricing, layers->from, layers->to);
}

static Slice slice_of(const Brancher *brancher, int stage, int from, End end)
{
    const Lattice *lattice = brancher->lattice;
    const Node *first = &lattice->nodes[from], *last = &lattice->nodes[end.node];
    Pricing pricing = brancher->pipeline->pricings[stage];
    Slice slice = {.stage = stage,
                   .before = &first->load,
                   .through = &last->load,
                   .received = first->cut,
                   .sent = last->cut};
    if (pricing.blocks != ALL_BLOCKS) {
        pipeline_load_slice(brancher->pipeline, &slice,
                            (Layers){load_by_lattice, brancher, from, end.node}, lattice->count);
        return slice;
    }
    uint64_t kind;
    slice.load = lattice_load(lattice, pricing.variant, from, end.node, &kind);
    slice.load.workspace_bytes = end.workspace_bytes;
    return slice;
}

/* Tries every end for a stage. False only if all were ruled out whatever came before. */
static bool branch(Brancher *brancher, int stage, int from, Upstream upstream)
{
    const Pipeline *pipeline = brancher->pipeline;
    if (stage == pipeline->stage_count) {
        lattice_offer(brancher->lattice, brancher->problem, brancher->ends, brancher->replicas,
                      stage);
        spend(brancher,
              brancher->lattice->count + brancher->problem->predictor.timetable.actions.count / 4);
        return true;
    }
    bool *pruned =
        brancher->pruned ? &brancher->pruned[(size_t)from * pipeline->stage_count + stage] : NULL;
    if (pruned && *pruned)
        return false;
    int count, rank = pipeline->rank_of[stage];
    End *ends = list_ends(brancher, pipeline->pricings[stage].variant, from, &count);
    bool feasible = false;
    double rank_ms = brancher->rank_ms[rank];
    for (int i = count - 1; i > 0 && !spend(brancher, 3); i--) {
        int node = ends[i].node;
        if (!rest_can_keep_up(brancher, stage, node))
            continue;
        Slice slice = slice_of(brancher, stage, from, ends[i]);
        Memory memory = pipeline_memory(pipeline, &slice);
        if (memory.total > memory.budget ||
            pipeline_bound_ms(pipeline, &slice, NULL) >= target_ms(brancher))
            continue;
        Upstream next = upstream;
        brancher->ends[stage] = node;
        brancher->rank_ms[rank] = rank_ms + load_ms(&slice.load);
        if (pipeline_bound_ms(pipeline, &slice, &next) >= target_ms(brancher) ||
            brancher->rank_ms[rank] * pipeline->shape.microbatches >= target_ms(brancher))
            feasible = true;
        else
            feasible |= branch(brancher, stage + 1, node, next);
    }
    brancher->rank_ms[rank] = rank_ms;
    free(ends);
    if (pruned)
        *pruned = !feasible;
    return feasible;
}

bool pipeline_exhaust(const Pipeline *pipeline, const Lattice *lattice, double *work_left)
{
    size_t states = (size_t)lattice->node_count * pipeline->stage_count;
    Brancher brancher = {pipeline,
                         lattice,
                         pipeline->problem,
                         .ends = NEW(int, pipeline->stage_count),
                         .replicas = NEW(int, pipeline->stage_count),
                         .rank_ms = NEW(double, pipeline->shape.ranks),
                         .visited = NEW(int, lattice->node_count),
                         .pruned = states <= MOST_REMEMBERED ? NEW(bool, states) : NULL};
    brancher.work_left = work_left;
    for (int s = 0; s < pipeline->stage_count; s++)
        brancher.replicas[s] = pipeline->replicas;
    branch(&brancher, 0, 0, (Upstream){0});
    free(brancher.ends);
    free(brancher.replicas);
    free(brancher.rank_ms);
    free(brancher.visited);
    free(brancher.pruned);
    return !spend(&brancher, 0);
}
