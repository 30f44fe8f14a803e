/* torch.distributed.pipelining, and torchtitan, which runs on it. */
#ifndef STAGECUT_TORCH_H
#define STAGECUT_TORCH_H

#include "framework/framework.h"

/* By SCHEDULE_*: PyTorch's classes, without the "Schedule" that begins each. */
extern const char *const torch_schedule_classes[SCHEDULE_COUNT];

#endif
