/* Pairs a graph's layers with a profile's ops: by family and weights, then by size and order. */
#ifndef STAGECUT_PROFILER_MATCH_H
#define STAGECUT_PROFILER_MATCH_H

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

/* Borrows both. Linear in their sizes. */
Match match_profile(const Model *graph, const Profile *profile);
/* Fails, with the evidence, if the profile is of another model. */
bool match_check(const Match *match, Error *error);
/* Sets the times of every layer of `model`, which is a copy of the graph. */
void match_put_times(const Match *match, Model *model);
/* The part of a layer's time that the profile could have measured. */
double match_profiled_ms(const Match *match, const Layer *layer);
void match_free(Match *match);

#endif
