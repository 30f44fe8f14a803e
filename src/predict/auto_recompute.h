/* Under recompute auto, each rank recomputes the fewest blocks with which it fits. */
#ifndef STAGECUT_AUTO_RECOMPUTE_H
#define STAGECUT_AUTO_RECOMPUTE_H

#include "predict/prediction.h"
#include "predict/predictor.h"

/* A bisection for the least count that fits, or `enough` if none does. It tries 0 first, as the
 * first block may take more memory than it saves. */
typedef struct {
    int too_few, enough;
} Fewest;

static inline Fewest fewest_up_to(int most)
{
    return (Fewest){-1, most};
}

static inline bool fewest_is_known(Fewest fewest)
{
    return fewest.too_few + 1 >= fewest.enough;
}

/* The count to try next, or the answer. */
static inline int fewest_next(Fewest fewest)
{
    return fewest_is_known(fewest) ? fewest.enough
           : fewest.too_few < 0    ? 0
                                   : (fewest.too_few + fewest.enough) / 2;
}

static inline void fewest_note(Fewest *fewest, bool fits)
{
    int tried = fewest_next(*fewest);
    if (fewest_is_known(*fewest))
        return;
    if (fits)
        fewest->enough = tried;
    else
        fewest->too_few = tried;
}

/* Fills in the loads and the memory of a prediction, with so many blocks recomputed in each stage.
 */
typedef void LoadStages(const Predictor *predictor, StageRanges ranges, const int *recomputed,
                        Prediction *prediction);

/* Calls `load` O(log blocks) times, and last with its choice. */
void auto_recompute_choose(const Predictor *predictor, StageRanges ranges, LoadStages *load,
                           Prediction *prediction);
/* A copy in which auto has given way to what it chose. The caller frees it. */
Settings auto_recompute_settings(const Setup *setup, const Prediction *prediction);

#endif
