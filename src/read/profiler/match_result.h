/* Which ops of a profile belong to each layer of a graph. */
#ifndef STAGECUT_MATCH_RESULT_H
#define STAGECUT_MATCH_RESULT_H

#include "read/profiler/traits.h"

/* One call of an op, or all the ops of a module. It is empty for a layer without a match. */
typedef struct {
    int first, end;
} LayerSpan;

typedef struct {
    const Model *graph;
    const Profile *profile;
    Texts families;
    Traits *layers, *ops;
    LayerSpan *spans;   /* by layer */
    double *free_calls; /* by op: those that no layer has taken */
    double passes;      /* through the model, in a table that marks no steps */
    bool
        has_opaque; /* a layer with weights and no match is of unknown kind, and may hold any ops */
    double size_ratio; /* of the profile's activations to the graph's, or NAN */
} Match;

#endif
