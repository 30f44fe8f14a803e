/* The cuts of a model as points, of which every time in a step is a difference or a multiple. Where
 * the cuts are too many, a point stands for a box that holds several. */
#ifndef STAGECUT_CUT_POINTS_H
#define STAGECUT_CUT_POINTS_H

#include "optimize/lattice.h"

typedef enum {
    /* Of all the layers before the cut, at their least; */
    AXIS_WORK,
    AXIS_FORWARD,
    AXIS_WEIGHT,
    AXIS_DENSE_PARAMETERS,
    AXIS_EXPERT_PARAMETERS,
    AXIS_TIED, /* 1 for the second user of the largest shared weight, and -1 for its dearest */
    SUMMED_AXES,
    /* and of what crosses it: the bytes, and 1 if there are any. */
    AXIS_SENT = SUMMED_AXES,
    AXIS_RETURNED,
    AXIS_SENDS,
    AXIS_RETURNS,
    AXIS_COUNT
} Axis;

typedef struct {
    double at[AXIS_COUNT];      /* of a box: its middle, and its least traffic */
    double radius[SUMMED_AXES]; /* 0 for one cut */
    int node;                   /* of the lattice, for one cut */
    int fewest, most;           /* layers before it */
    uint64_t heavy;             /* a bit for each heavy layer before it */
} CutPoint;

enum { MOST_HEAVY = 64 };

/* In a graph, more work before a cut does not mean that it holds an earlier one. That is checked
 * for the dearest layers. */
typedef struct {
    int layer;
    double ms;
} HeavyLayer;

typedef struct {
    CutPoint *items; /* by work; a cut comes before any that holds it */
    int count;
    CutPoint *layers; /* what each adds to the sums */
    CutPoint whole;
    HeavyLayer heavy[MOST_HEAVY]; /* dearest first */
    int heavy_count;
    uint64_t untold;        /* the bits of those that the items do not tell apart */
    const Lattice *lattice; /* borrowed; NULL if they are boxes */
} CutPoints;

/* The index of the shared weight that AXIS_TIED follows, or -1. */
int largest_tie(const Setup *setup);
/* Without any items yet. */
CutPoints cut_points_new(const Problem *problem);
/* Gives each cut of the lattice its own point. */
void cut_points_list(CutPoints *points, const Lattice *lattice);
void cut_points_free(CutPoints *points);

/* Moves a point past one more layer. Its traffic stays. */
void cut_point_add(CutPoint *point, const CutPoints *points, int layer);
void cut_point_set_traffic(CutPoint *point, Traffic traffic);

#endif
