/* The plans of a pipeline that branch and bound has not ruled out yet. */
#ifndef STAGECUT_BRANCHES_H
#define STAGECUT_BRANCHES_H

#include "optimize/relaxation.h"

/* Some of those plans. To save memory, it may be left with only its bound and its forks. */
typedef struct {
    double bound_ms;
    Fork *forks; /* that lead to it */
    int fork_count;
    Domains domains;
    Relaxation relaxation;
    double loss_ms; /* how far the bound fell short of the relaxation, when they were compared */
} Branch;

typedef struct {
    const CutPoints *points;
    Branch root;  /* as it was when first split */
    Branch *heap; /* the lowest bound first */
    int count;
    double bytes;
} OpenBranches;

/* Takes ownership. */
void branches_add(OpenBranches *branches, Branch branch);
/* Hands over the lowest, with its domains and relaxation. False if they prove to be empty. */
bool branches_take(OpenBranches *branches, Branch *branch);
/* Adds both sides of a branch that was taken. Of equals, the fork's own is taken first. */
void branches_split(OpenBranches *branches, Branch branch, Fork fork);
/* Whether there are so many that memory allows no more. */
bool branches_are_full(const OpenBranches *branches);
void branch_free(Branch *branch);
void branches_free(OpenBranches *branches);

#endif
