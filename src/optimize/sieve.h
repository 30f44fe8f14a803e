/* Narrows where the cuts may lie, by one path through the step. */
#ifndef STAGECUT_SIEVE_H
#define STAGECUT_SIEVE_H

#include "optimize/domains.h"
#include "optimize/paths.h"

/* Scratch space for any domains of these points. */
typedef struct {
    const CutPoints *points;
    double *own_ms, *before_ms, *after_ms; /* by item */
    int *queue;
} Sieve;

Sieve sieve_new(const CutPoints *points, int stage_count);
void sieve_free(Sieve *sieve);
/* Drops every point at which the path cannot be shorter than `limit_ms`, wherever the other cuts
 * lie in order and within their windows, and returns the least that it can be. If that is the limit
 * or more, the domains are of no further use. O(items). */
double sieve_narrow(Sieve *sieve, Domains *domains, const Slopes *path, double limit_ms);

#endif
