/* The combinations of settings that the search may try. */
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
    const Trial *now;
    Settings settings; /* borrowed, with the global batch given */
    const bool *held;  /* by setting */
    SettingId varied[MOST_VARIED];
    int varied_count;

    bool whole;         /* else only the usual values, and all the GPUs that a shape can use */
    double least_merit; /* what cannot beat this is left out */
    double deadline_s;

    Combination *combinations; /* the caller frees them */
    int count;
    bool cut_short; /* by the deadline, or as they are too many */
} Space;

Space space_new(const Trial *now, const Settings *settings, const bool *held);
/* Fills in the combinations. Those likely to fit come first, by merit, and then the others by how
 * little they lack. */
void space_list(Space *space);
/* A copy that borrows. */
Settings space_settings(const Space *space, const Combination *c);

#endif
