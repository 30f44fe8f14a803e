/* The points at which each cut may still lie; or, in an allotment, the portions that each rank may
 * still have. */
#ifndef STAGECUT_DOMAINS_H
#define STAGECUT_DOMAINS_H

#include "optimize/cut_points.h"

/* The work that a stage may have. */
typedef struct {
    double least_ms, most_ms;
} Window;

/* Those of the cut before stage s are items[first[s]] up to items[first[s + 1]], ascending. */
typedef struct {
    int *items, *first;
    Window *windows; /* by stage; only narrowed between cuts that have their own points */
    int stage_count;
} Domains;

/* Every cut anywhere. */
Domains domains_new(int point_count, int stage_count);
/* With these ascending points, from lists[1] on. */
Domains domains_of(const Counts *lists, int stage_count);
Domains domains_copy(const Domains *domains);
void domains_free(Domains *domains);

/* Parts the plans in two. */
typedef struct {
    enum {
        FORK_NONE,
        FORK_POINT, /* whether the cut before the stage lies after point `last` */
        FORK_HEAVY, /* whether it holds the layer that has the bit `heavy` */
        FORK_WORK,  /* whether the stage has the gap's most work or more, or its least or less */
    } kind;
    int stage, last;
    uint64_t heavy;
    Window gap;
    bool upper; /* the side that is meant: where it does */
} Fork;

/* Whether it leaves less on each side. */
bool domains_can_fork(const Domains *domains, const CutPoints *points, Fork fork);
/* Keeps those of a cut's points whose flag is as wanted. */
void domains_sift(Domains *domains, int stage, const bool *flags, bool wanted);
/* Keeps the fork's side. False if that leaves its cut no point. */
bool domains_keep(Domains *domains, const CutPoints *points, Fork fork);
/* A cut holds the heavy layers of the one before, and more layers in all. Drops the points that
 * cannot. False if a cut has none left. */
bool domains_nest(Domains *domains, const CutPoints *points);
bool domains_has(const Domains *domains, int stage, int point);

static inline int domains_size(const Domains *domains)
{
    return domains->first[domains->stage_count];
}

#endif
