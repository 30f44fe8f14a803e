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
        [TARGET_DEVICE_MAP] = &device_map_framework,
        [TARGET_DEEPSPEED] = &deepspeed_framework};
    return frameworks[target];
}

int framework_tables(const Framework *framework, FrameworkTable tables[MOST_TABLES])
{
    const FrameworkCommand *command = framework->command;
    const FrameworkTable all[MOST_TABLES] = {
        {framework->options},
        {framework->dimensions},
        {command && command->takes_checkpoint ? command->flags : NULL},
        {command ? command->environment : NULL, .of_environment = true}};
    int count = 0;
    for (int t = 0; t < MOST_TABLES; t++)
        if (all[t].rows)
            tables[count++] = all[t];
    return count;
}
