#include "framework/torch.h"

#include "base/alloc.h"
#include "base/text.h"

const char *const torch_schedule_classes[SCHEDULE_COUNT] = {
    [SCHEDULE_GPIPE] = "GPipe",
    [SCHEDULE_1F1B] = "1F1B",
    [SCHEDULE_INTERLEAVED] = "Interleaved1F1B",
    [SCHEDULE_INTERLEAVED_ZB] = "InterleavedZeroBubble",
    [SCHEDULE_ZBV] = "ZBVZeroBubble",
    [SCHEDULE_DUALPIPEV] = "DualPipeV",
    [SCHEDULE_SERVE] = "GPipe",
};

bool torch_check_microbatches(const Launch *launch, Error *error)
{
    int schedule = launch->settings->schedule, ranks = launch->ranks,
        microbatches = launch->microbatches;
    const char *name = setting_choice(SET_SCHEDULE, schedule);
    int least = schedule == SCHEDULE_1F1B ? ranks : schedule == SCHEDULE_DUALPIPEV ? 2 * ranks : 1;
    if (microbatches < least)
        return fail_usage(error,
                          "PyTorch's %s needs at least %d micro-batches on %d rank%s, not %d", name,
                          least, ranks, text_plural(ranks), microbatches);
    int rounds = MAX(1, microbatches / ranks);
    bool interleaved = schedule == SCHEDULE_INTERLEAVED || schedule == SCHEDULE_INTERLEAVED_ZB;
    return !interleaved || microbatches % rounds == 0 ||
           fail_usage(error,
                      "PyTorch's %s cannot deal %d micro-batches into %d equal rounds; use a "
                      "multiple of %d",
                      name, microbatches, rounds, ranks);
}

const Framework torch_framework = {.name = "PyTorch",
                                   .cuts = CUT_AT_MODULES,
                                   .schedules = TORCH_TRAINING_SCHEDULES | SCHEDULE_BIT(SERVE),
                                   .check_schedule = torch_check_microbatches};
