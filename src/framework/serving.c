/* vLLM and SGLang, which read the blocks of each rank from a variable. */
#include "framework/framework.h"
#include "model/blocks.h"

static void write_partition(const Launch *launch, Buffer *out)
{
    for (int s = 0; s < launch->plan->stage_count; s++)
        buffer_printf(out, "%s%d", s ? "," : "", blocks_in_stage(launch->model, launch->plan, s));
}

static const FrameworkOption options[] = {{"PP_LAYER_PARTITION", .write = write_partition}, {NULL}};

const Framework vllm_framework = {.name = "vLLM",
                                  .engine = ENGINE_VLLM,
                                  .cuts = CUT_BETWEEN_BLOCKS,
                                  .schedules = ANY_SCHEDULE,
                                  .one_chunk = true,
                                  .remainder = REMAINDER_BEFORE_LAST,
                                  .syntax = {"VLLM_", "=", "\n"},
                                  .options = options};

const Framework sglang_framework = {.name = "SGLang",
                                    .engine = ENGINE_SGLANG,
                                    .cuts = CUT_BETWEEN_BLOCKS,
                                    .schedules = ANY_SCHEDULE,
                                    .one_chunk = true,
                                    .remainder = REMAINDER_LAST,
                                    .syntax = {"SGLANG_", "=", "\n"},
                                    .options = options};
