/* Megatron's flags behind torchrun. */
#include "framework/framework.h"

/* clang-format off */
/* Overlapped collectives must start in the order in which they were queued; but FSDP needs more
 * than one connection. */
static const FrameworkOption environment[] = {
    {"CUDA_DEVICE_MAX_CONNECTIONS", .when = "1 < tp * cp & zero < 2", .text = "1"},
    {NULL},
};

static const FrameworkOption flags[] = {
    {"nproc-per-node", .value = "server_gpus / nodes"},
    {"nnodes", .when = "1 < nodes", .value = "nodes"},
    {"node-rank", .when = "1 < nodes", .text = "\"$NODE_RANK\""},
    {"master-addr", .when = "1 < nodes", .text = "\"$MASTER_ADDR\""},
    {NULL},
};
/* clang-format on */

static void list_notes(const Launch *launch, Strings *notes)
{
    strings_add(notes, "add your flags for the data, the tokenizer and the learning rate");
}

const FrameworkCommand megatron_command = {.environment = environment,
                                           .program = "torchrun",
                                           .flags = flags,
                                           .script = "pretrain_gpt.py",
                                           .list_notes = list_notes};
