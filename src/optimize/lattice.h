/* The cuts of a graph. A node is a set of layers that holds every producer of each of them, and so
 * can be all that comes before a cut. A step leads from a node to one with a layer more. A plan is
 * a chain of nodes, from the empty set to the whole. */
#ifndef STAGECUT_LATTICE_H
#define STAGECUT_LATTICE_H

#include "optimize/problem.h"

#include <stdint.h>

typedef struct {
    Load load; /* the least of its layers, with every copy of a shared weight */
    Traffic cut;
    int first_step; /* its steps end where the next node's begin */
    int level;      /* a step leads to the next level */
    int base;       /* it holds every position before this, and then those of its bits */
    bool can_cut, must_cut;
} Node;

typedef struct {
    int node;
    int first; /* the position that it adds; in a coarse lattice, the first of them */
} Step;

typedef struct {
    const Problem *problem;
    int *order, count; /* the layers in play */
    int *positions;    /* by layer, or -1 */
    Node *nodes;       /* by level; one more ends the last one's steps */
    Step *steps;
    double *workspaces; /* of one order: the least bytes, by step */
    Load *loads;        /* by node, then by variant but the least */
    int node_count, step_count;
    uint64_t *bits; /* `words` for each node */
    int words;
    bool complete; /* it has every cut that could matter */
} Lattice;

/* The cuts of one order of all the layers: all of them, or about `most` cheap ones. */
void lattice_of_order(Lattice *lattice, const Problem *problem, const int *order, int most);
void lattice_free(Lattice *lattice);

bool lattice_holds(const Lattice *lattice, int node, int position);
/* Whether `to` has all the layers of `from`. O(layers). */
bool lattice_within(const Lattice *lattice, int from, int to);
/* Of a node's layers, in that variant. */
Load *lattice_node_load(const Lattice *lattice, int variant, int node);
/* Of the layers that `to` has and `from` has not, each shared weight counted once, without the
 * workspace. Two stages that start at `from` and have the same *kind gain the same load from the
 * same layers before them. */
Load lattice_load(const Lattice *lattice, int variant, int from, int to, uint64_t *kind);
/* The position after the last that it adds. */
int lattice_step_end(const Lattice *lattice, const Step *step);
double lattice_step_workspace(const Lattice *lattice, int variant, const Step *step);
/* The largest of the layers that `to` has and `from` has not. O(those layers). */
double lattice_workspace(const Lattice *lattice, int variant, int from, int to);
/* The load, with its workspace, of a stage that recomputes only some blocks. Which those are
 * depends on where it starts, so this takes O(layers). */
Load lattice_partial_load(const Lattice *lattice, Pricing pricing, int from, int to);
/* Offers the plan whose stage s ends at ends[s]. */
Score lattice_offer(const Lattice *lattice, Problem *problem, const int *ends, const int *replicas,
                    int stage_count);

#endif
