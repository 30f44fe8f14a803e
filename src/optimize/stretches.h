/* The layers that each stage of a short chain may have. Runs of layers that cost the same are one
 * stretch, so a stage of a transformer has few. */
#ifndef STAGECUT_STRETCHES_H
#define STAGECUT_STRETCHES_H

#include "optimize/pipeline.h"

typedef struct {
    int from, size; /* of one such run, in places */
    uint64_t kind;  /* a hash of its layers' costs */
    Load least;
} Stretch;

typedef struct {
    int from, to, stretch;
} LayerRun;

typedef struct {
    Stretch *items;
    LayerRun *runs;
    int count, run_count;
} Stretches;

/* By stage, those whose work is at most `most_ms`, and that lie in some plan of such stages. */
Stretches *stretches_list(const Pipeline *pipeline, const PrefixSums *sums, const Places *places,
                          double most_ms);
void stretches_free(Stretches *stages, int stage_count);
/* `allowed` has `stride` flags for each stage, by stretch. Clears those that are in no plan of
 * allowed ones. O(runs). */
void stretches_link(const Stretches *stages, int stage_count, int place_count, bool *allowed,
                    int stride);

#endif
