/* Narrows the ranks' portions, given that together they must make up the model. */
#ifndef STAGECUT_KNAPSACK_H
#define STAGECUT_KNAPSACK_H

#include "optimize/portions.h"

/* Scratch space for any domains of these portions. */
typedef struct {
    const Portions *portions;
    double work_ms; /* of the model */
    int width;      /* of a table: one more than the size of the model */
    double *own_ms; /* by item */
    /* Tables by group and size: of its portions; and of all groups up to it, and from it on. */
    double *least_ms, *before_ms, *after_ms;
    int *smallest, *largest; /* by group */
} Knapsack;

Knapsack knapsack_new(const Pipeline *pipeline, const Portions *portions);
void knapsack_free(Knapsack *knapsack);
/* Drops every portion with which the path cannot be shorter than `limit_ms`, and returns the least
 * that it can be. If that is the limit or more, the domains are of no further use. */
double knapsack_narrow(Knapsack *knapsack, Domains *domains, const double *path, double limit_ms);
/* Drops the portions whose stretches no others can join. False if no plan is left. */
bool knapsack_link(const Pipeline *pipeline, const Portions *portions, Domains *domains);

#endif
