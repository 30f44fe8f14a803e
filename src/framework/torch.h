/* torch.distributed.pipelining, and torchtitan, which runs on it. */
#ifndef STAGECUT_TORCH_H
#define STAGECUT_TORCH_H

#include "framework/framework.h"

/* By SCHEDULE_*: PyTorch's classes, without the "Schedule" that begins each. */
extern const char *const torch_schedule_classes[SCHEDULE_COUNT];

#define TORCH_TRAINING_SCHEDULES                                                                   \
    (SCHEDULE_BIT(GPIPE) | SCHEDULE_BIT(1F1B) | SCHEDULE_BIT(INTERLEAVED) |                        \
     SCHEDULE_BIT(INTERLEAVED_ZB) | SCHEDULE_BIT(ZBV) | SCHEDULE_BIT(DUALPIPEV))

bool torch_check_microbatches(const Launch *launch, Error *error);

#endif
