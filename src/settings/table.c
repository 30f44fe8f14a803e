#include "settings/settings.h"

#include <math.h>

#define AT(field) .offset = offsetof(Settings, field)
#define COUNT(field, low, high) AT(field), .type = VALUE_COUNT, .least = (low), .most = (high)
#define NUMBER(field, low, high) AT(field), .type = VALUE_NUMBER, .least = (low), .most = (high)
#define CHOICE(field, names) AT(field), .type = VALUE_CHOICE, .choices = (names)
#define SWITCH(field) AT(field), .type = VALUE_SWITCH, .choices = off_on, .fixed_default = "off"

static const char *const off_on[] = {"off", "on", NULL};
static const char *const schedules[] = {
    "pipedream",      "2bw", "gpipe",     "1f1b",  "interleaved",
    "interleaved-zb", "zbv", "dualpipev", "serve", NULL};
static const char *const optimizers[] = {"sgd", "momentum", "adam", NULL};
static const char *const precisions[] = {"fp32", "fp16", "bf16", NULL};
static const char *const recomputes[] = {"none", "selective", "full", NULL};
static const char *const attentions[] = {"flash", "eager", NULL};
static const char *const objectives[] = {"throughput", "capacity", NULL};
static const char *const targets[] = {"none", "megatron", "torch",     "torchtitan",
                                      "vllm", "sglang",   "pipedream", NULL};

/* clang-format off */
const Setting setting_table[SETTING_COUNT] = {
    [SET_GPU] = {"gpu", "Hardware", "NAME", "kind of GPU, from the catalog",
        .usual = "the profile's, else A100-80", AT(gpu), .type = VALUE_TEXT},
    [SET_GPUS] = {"gpus", "Hardware", "N", "most GPUs that a plan may use",
        .usual = "what the plan needs, else 4", COUNT(gpus, 1, MAX_GPUS)},
    [SET_GPUS_PER_NODE] = {"gpus-per-node", "Hardware", "N", "GPUs in each node",
        "8", COUNT(gpus_per_node, 1, MAX_GPUS)},
    [SET_HARDWARE] = {"hardware", "Hardware", "NAME|FILE", "a cluster, possibly of unlike nodes",
        AT(hardware), .type = VALUE_FILE},
    [SET_HARDWARE_TEXT] = {"hardware-text", .help = "the cluster's file as it was read",
        AT(hardware_text), .type = VALUE_TEXT},
    [SET_BANDWIDTH] = {"bandwidth", "Hardware", "RATE",
        "a flat network: exactly this between any two GPUs", AT(bandwidth), .type = VALUE_RATE},
    [SET_INTRA_BANDWIDTH] = {"intra-bandwidth", "Hardware", "RATE",
        "nominal rate per GPU inside a node",
        .usual = "the GPU's usual node", AT(intra_bandwidth), .type = VALUE_RATE},
    [SET_INTER_BANDWIDTH] = {"inter-bandwidth", "Hardware", "RATE",
        "nominal rate per node between nodes",
        .usual = "the GPU's usual node", AT(inter_bandwidth), .type = VALUE_RATE},
    [SET_MEMORY] = {"memory", "Hardware", "SIZE", "capacity of each GPU",
        .usual = "the GPU's", AT(memory_bytes), .type = VALUE_SIZE, .least = 1},
    [SET_RESERVE] = {"reserve", "Hardware", "SIZE", "fixed overhead on each GPU",
        "1GB", AT(reserve_bytes), .type = VALUE_SIZE},

    [SET_SPLIT] = {"split", "Plan", "N,N,...", "layers in each stage, in listed order",
        .usual = "the file's plan, else equal counts",
        AT(split), .type = VALUE_COUNTS, .most = MAX_LAYERS, .effect = EFFECT_ONCE},
    [SET_REPLICAS] = {"replicas", "Plan", "N[,N...]", "replicas of each stage, or of all",
        .usual = "1", AT(replicas), .type = VALUE_COUNTS, .most = MAX_GPUS, .effect = EFFECT_SHAPE},
    [SET_STAGES] = {"stages", "Plan", "N", "exactly this many ranks",
        COUNT(stages, 1, MAX_GPUS), .effect = EFFECT_SHAPE},
    [SET_STRAIGHT] = {"straight", "Plan", NULL, "no replication",
        SWITCH(straight), .effect = EFFECT_SHAPE},
    [SET_TARGET] = {"target", "Plan", "FRAMEWORK", "keep to plans that a framework can express",
        "none", CHOICE(target, targets)},
    [SET_LAYOUT] = {"layout", "Plan", "TEXT", "start from a Megatron layout or a vLLM list",
        AT(layout), .type = VALUE_TEXT, .effect = EFFECT_ONCE},

    [SET_SCHEDULE] = {"schedule", "Training", "NAME", "pipeline schedule",
        .usual = "pipedream for its formats, else 1f1b", CHOICE(schedule, schedules)},
    [SET_CHUNKS] = {"chunks", "Training", "V", "stages on each rank",
        .usual = "1, or 2 where the schedule needs it", COUNT(chunks, 1, 1024)},
    [SET_MICROBATCHES] = {"microbatches", "Training", "M", "micro-batches per replica in a step",
        .usual = "4 times the ranks", COUNT(microbatches, 1, 1 << 24)},
    [SET_MICROBATCH_SIZE] = {"microbatch-size", "Training", "B", "samples in a micro-batch",
        .usual = "the profile's, else 1", COUNT(microbatch_size, 1, 1 << 24)},
    [SET_GLOBAL_BATCH] = {"global-batch", "Training", "G", "samples in a step: M * B * replicas",
        COUNT(global_batch, 1, 1 << 30)},
    [SET_OVERLAP] = {"overlap", "Training", NULL, "transfers run beside computation",
        .usual = "on for pipedream and 2bw", CHOICE(overlap, off_on)},
    [SET_COMPRESSION] = {"compression", "Training", "X", "divides the activations sent; may be inf",
        "1", NUMBER(compression, 0.001, INFINITY)},
    [SET_OPTIMIZER] = {"optimizer", "Training", NULL, "decides the optimizer's state",
        .usual = "adam for a config, else momentum", CHOICE(optimizer, optimizers)},
    [SET_PRECISION] = {"precision", "Training", NULL, "of weights and activations",
        .usual = "bf16 for a config, else fp32", CHOICE(precision, precisions)},
    [SET_RECOMPUTE] = {"recompute", "Training", NULL, "activations recomputed in backward",
        "none", CHOICE(recompute, recomputes)},
    [SET_ZERO] = {"zero", "Training", "0|1", "1 shards the optimizer's state over replicas",
        "0", COUNT(zero, 0, 1)},

    [SET_TP] = {"tp", "Transformers", "N", "tensor-parallel GPUs in each replica",
        "1", COUNT(tp, 1, 4096)},
    [SET_EP] = {"ep", "Transformers", "N", "replicas that share out the experts",
        "1", COUNT(ep, 1, 4096)},
    [SET_SEQ_LEN] = {"seq-len", "Transformers", "N", "tokens in a sample",
        "2048", COUNT(seq_len, 1, 1 << 24)},
    [SET_ATTENTION] = {"attention", "Transformers", NULL, "attention kernel",
        "flash", CHOICE(attention, attentions)},
    [SET_SEQUENCE_PARALLEL] = {"sequence-parallel", "Transformers", NULL,
        "shard the norms' activations over tp", "on", CHOICE(sequence_parallel, off_on)},

    [SET_PROFILE] = {"profile", "Input", "FILE", "a profiler table or trace that times the graph",
        AT(profile), .type = VALUE_FILE, .effect = EFFECT_READ},
    [SET_TABLE] = {"table", "Input", "N", "which profiler table of several, from 1",
        "1", COUNT(table, 1, 1 << 20), .effect = EFFECT_READ},
    [SET_PROFILE_BATCH] = {"profile-batch", "Input", "N", "batch size at which the file was made",
        .usual = "the file's", COUNT(profile_batch, 1, 1 << 24)},
    [SET_INPUT_SHAPE] = {"input-shape", "Input", "N,N,...", "input of a torchviz graph",
        AT(input_shape), .type = VALUE_COUNTS, .most = 1 << 30, .effect = EFFECT_READ},

    [SET_TIME_LIMIT] = {"time-limit", "Optimizing", "SECONDS", "longest that the optimizer may run",
        "2", NUMBER(time_limit_s, 0, 1e6)},
    [SET_OBJECTIVE] = {"objective", "Optimizing", NULL, "what to maximize; capacity is for serve",
        "throughput", CHOICE(objective, objectives)},
    [SET_PIN] = {"pin", "Optimizing", "LAYER,...", "the optimizer must cut after these layers",
        AT(pin), .type = VALUE_TEXT, .effect = EFFECT_ONCE},
    [SET_FORBID] = {"forbid", "Optimizing", "LAYER,...",
        "the optimizer may not cut after these layers",
        AT(forbid), .type = VALUE_TEXT, .effect = EFFECT_ONCE},
    [SET_AUTO] = {"auto", "Optimizing", NULL, "optimize again whenever a setting changes",
        SWITCH(auto_optimize)},

    [SET_TIME_FACTOR] = {"time-factor", "Calibration", "X", "multiplies every predicted time",
        "1", NUMBER(time_factor, 0.001, 1000)},
    [SET_MEMORY_FACTOR] = {"memory-factor", "Calibration", "X",
        "multiplies predicted memory, but for the reserve",
        "1", NUMBER(memory_factor, 0.001, 1000)},
};
/* clang-format on */
