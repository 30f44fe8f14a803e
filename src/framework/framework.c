#include "framework/framework.h"

const Framework *framework_of(int target)
{
    static const Framework none = {.name = "stagecut", .schedules = ANY_SCHEDULE};
    static const Framework *const frameworks[TARGET_COUNT] = {
        [TARGET_NONE] = &none,
        [TARGET_MEGATRON] = &megatron_framework,
        [TARGET_TORCH] = &torch_framework,
        [TARGET_TORCHTITAN] = &torchtitan_framework,
        [TARGET_VLLM] = &vllm_framework,
        [TARGET_SGLANG] = &sglang_framework,
        [TARGET_PIPEDREAM] = &pipedream_framework,
        [TARGET_LLAMA_CPP] = &llama_cpp_framework,
        [TARGET_DEVICE_MAP] = &device_map_framework};
    return frameworks[target];
}
