/* The combinations of settings that the search may try. They are grouped by mesh, which here is the
 * degrees of parallelism and the micro-batch size: nothing else makes a layer quicker. A space is
 * constant once it is open, and may be shared between threads. */
#ifndef STAGECUT_SPACE_H
#define STAGECUT_SPACE_H

#include "optimize/prospect.h"
#include "optimize/trial.h"

enum { MOST_VARIED = 8 };

typedef struct {
    int values[MOST_VARIED]; /* of the settings that are varied */
    int schedule, chunks;
    int ranks, replicas; /* 0 leaves them to the optimizer */
    Prospect prospect;
} Combination;

typedef struct {
    Combination *items;
    int count;
} Combinations;

typedef struct {
    const Trial *now;
    Settings settings; /* borrowed from that, with the global batch given */
    const bool *held;  /* by setting */
    int ranks;         /* required, or 0 */
    SettingId varied[MOST_VARIED];
    int varied_count;
    Setup setup;   /* of now */
    Plan unsplit;  /* in the optimizer's order */
    bool is_chain; /* no plan has another order */
    Counts batch_divisors;
} Space;

void space_open(Space *space, const Trial *now, const bool *held, int global_batch);
void space_close(Space *space);
/* A copy that borrows. */
Settings space_settings(const Space *space, const Combination *c);
bool combinations_equal(const Combination *a, const Combination *b);

/* Those of the lowest degrees first. The caller frees them. */
Combinations space_meshes(const Space *space);
/* The most merit of any combination of a mesh; 0 if none can run. O(layers). */
double space_most_merit(const Space *space, const Combination *mesh);

typedef struct Visitor {
    /* The setup is that of the combination, whose prospect is filled in. */
    void (*visit)(struct Visitor *visitor, Outline *outline, Combination c);
    /* Only the usual chunks, and all the GPUs that a shape can use. Otherwise it leaves out only
     * what auto makes needless: no and full recomputation. */
    bool usual;
    double least_merit; /* pipelines that cannot beat this may be left out */
    const Progress *progress;
} Visitor;

void space_visit(const Space *space, const Combination *mesh, Visitor *visitor);
/* The plan of now, with likely cuts for this combination if there are any. The caller frees it. */
Plan space_start(const Space *space, const Combination *c);
/* Whether the target can run a combination that is being visited, if it takes the cuts. */
bool space_target_allows(const Space *space, const Setup *setup, const Combination *c);

#endif
