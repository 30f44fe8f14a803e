/* The points at which each cut may still lie, and how a path narrows them. */
#ifndef STAGECUT_DOMAINS_H
#define STAGECUT_DOMAINS_H

#include "optimize/paths.h"

/* Those of the cut before stage s are items[first[s]] up to items[first[s + 1]], ascending. */
typedef struct {
    int *items, *first;
    int stage_count;
} Domains;

/* Every cut anywhere. */
Domains domains_new(int point_count, int stage_count);
/* A copy in which that cut keeps only its points from `lowest` to `highest`. */
Domains domains_part(const Domains *domains, int stage, int lowest, int highest);
bool domains_has(const Domains *domains, int stage, int point);
void domains_free(Domains *domains);

static inline int domains_size(const Domains *domains)
{
    return domains->first[domains->stage_count];
}

/* Scratch space for as many items as any domains will have. */
typedef struct {
    const CutPoints *points;
    double *own_ms, *before_ms, *after_ms;
} Sieve;

Sieve sieve_new(const CutPoints *points, const Domains *largest);
void sieve_free(Sieve *sieve);
/* Drops every point at which the path cannot be shorter than `limit_ms`, wherever the other cuts
 * lie in order, and returns the least that it can be. If that is the limit or more, the domains are
 * of no further use. O(items). */
double sieve_narrow(Sieve *sieve, Domains *domains, const Slopes *path, double limit_ms);

#endif
