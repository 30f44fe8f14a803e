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
} CutPoint;

typedef struct {
    CutPoint *items; /* by work; a cut comes before any that holds it */
    int count;
    CutPoint whole;
    const Lattice *lattice; /* borrowed; NULL if they are boxes */
} CutPoints;

/* `lattice` has every cut, or is NULL if they could not be listed. The caller frees `items`. */
CutPoints cut_points_of(const Problem *problem, const Lattice *lattice);

#endif
