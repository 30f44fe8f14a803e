/* The shapes that a synchronous pipeline may take, and what is known of each. */
#ifndef STAGECUT_CONTENDERS_H
#define STAGECUT_CONTENDERS_H

#include "optimize/allot.h"
#include "optimize/refute.h"

typedef struct {
    int ranks, replicas;
    double bound; /* on the cost of any plan that fits */
    int *first;   /* the cuts of its first plan, or NULL */
    Score score;  /* of that plan */
    Allotment allotment;
    Refutation refutation; /* where that does not apply */
} Contender;

typedef struct {
    Problem *problem;
    Contender *items;
    int count;
} Contenders;

/* Every count of ranks and replicas that divides the batch, lowest bound first. At most
 * `most_stages` can be cut. */
Contenders contenders_list(Problem *problem, int most_stages);
void contenders_free(Contenders *contenders);

/* For qsort(): the most ranks and replicas first; or the lowest bound, and of equals that. */
int contenders_compare_ranks(const void *a, const void *b);
int contenders_compare_bounds(const void *a, const void *b);
bool contender_may_win(const Problem *problem, const Contender *contender);
/* Whether any may, and there is time left. */
bool contenders_are_open(const Contenders *contenders);
/* Gives the problem their least bound. */
void contenders_gather_bound(const Contenders *contenders);

#endif
