/* The combinations of settings that the search may try, each with an estimate of its upper bound.
 */
#ifndef STAGECUT_SPACE_H
#define STAGECUT_SPACE_H

#include "optimize/trial.h"

typedef struct {
    int values[SETTING_COUNT]; /* of the settings that are varied */
    int schedule, chunks;
    int ranks, replicas; /* 0 leaves them to the optimizer */
    double upper_bound;  /* trial_merit() that it will hardly beat */
    double fill;         /* likewise, the share of memory that it will at least take */
} Combination;

typedef struct {
    const Trial *now;
    Settings settings;         /* borrowed, with the global batch given */
    const bool *held;          /* by setting */
    Combination *combinations; /* the caller frees them */
    int count;
} Space;

/* Fills in the combinations. Those that may fit come first, by upper_bound, and then the others by
 * how little they lack. */
void space_list(Space *space);
bool space_varies(const Space *space, SettingId id);
/* A copy that borrows. */
Settings space_settings(const Space *space, const Combination *c);

#endif
