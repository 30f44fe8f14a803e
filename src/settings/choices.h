/* The values of the settings that are a choice. Each list gives an enum, and the names. */
#ifndef STAGECUT_CHOICES_H
#define STAGECUT_CHOICES_H

#define CHOICE_ID(id, ...) id,
#define CHOICE_NAME(id, ...) CHOICE_FIRST(__VA_ARGS__, 0),
#define CHOICE_FIRST(first, ...) first

/* clang-format off */
#define SCHEDULES(X) \
    X(SCHEDULE_PIPEDREAM, "pipedream") X(SCHEDULE_2BW, "2bw") X(SCHEDULE_GPIPE, "gpipe") \
    X(SCHEDULE_1F1B, "1f1b") X(SCHEDULE_INTERLEAVED, "interleaved") \
    X(SCHEDULE_INTERLEAVED_ZB, "interleaved-zb") X(SCHEDULE_ZBV, "zbv") \
    X(SCHEDULE_DUALPIPEV, "dualpipev") X(SCHEDULE_SERVE, "serve")
#define OPTIMIZERS(X) \
    X(OPTIMIZER_SGD, "sgd") X(OPTIMIZER_MOMENTUM, "momentum") X(OPTIMIZER_ADAM, "adam")
#define RECOMPUTATIONS(X) \
    X(RECOMPUTE_NONE, "none") X(RECOMPUTE_SELECTIVE, "selective") X(RECOMPUTE_FULL, "full") X(RECOMPUTE_AUTO, "auto")
#define ATTENTIONS(X) X(ATTENTION_FLASH, "flash") X(ATTENTION_EAGER, "eager")
#define ENGINES(X) \
    X(ENGINE_MEGATRON, "megatron") X(ENGINE_TORCHTITAN, "torchtitan") X(ENGINE_FSDP, "fsdp") \
    X(ENGINE_DEEPSPEED, "deepspeed") X(ENGINE_NANOTRON, "nanotron") \
    X(ENGINE_VLLM, "vllm") X(ENGINE_SGLANG, "sglang") X(ENGINE_TRTLLM, "trtllm") \
    X(ENGINE_LLAMA_CPP, "llama.cpp")
#define TOWERS(X) X(TOWERS_FIRST, "first") X(TOWERS_LAYERS, "layers") X(TOWERS_OFF, "off")
#define TIMES(X) X(TIMES_MEASURED, "measured") X(TIMES_MODELED, "modeled")
#define LORA_TARGETS(X) X(LORA_QKV, "qkv") X(LORA_ALL, "all")
#define OBJECTIVES(X) \
    X(OBJECTIVE_THROUGHPUT, "throughput") X(OBJECTIVE_CAPACITY, "capacity") \
    X(OBJECTIVE_LATENCY, "latency")
#define TARGETS(X) \
    X(TARGET_NONE, "none") X(TARGET_MEGATRON, "megatron") X(TARGET_TORCH, "torch") \
    X(TARGET_TORCHTITAN, "torchtitan") X(TARGET_VLLM, "vllm") X(TARGET_SGLANG, "sglang") \
    X(TARGET_PIPEDREAM, "pipedream") X(TARGET_LLAMA_CPP, "llama.cpp") \
    X(TARGET_DEVICE_MAP, "device-map") X(TARGET_DEEPSPEED, "deepspeed")
/* clang-format on */

enum { SCHEDULES(CHOICE_ID) SCHEDULE_COUNT };
enum { OPTIMIZERS(CHOICE_ID) };
enum { RECOMPUTATIONS(CHOICE_ID) RECOMPUTE_COUNT };
enum { ATTENTIONS(CHOICE_ID) };
enum { ENGINES(CHOICE_ID) ENGINE_COUNT };
enum { TOWERS(CHOICE_ID) };
enum { TIMES(CHOICE_ID) };
enum { LORA_TARGETS(CHOICE_ID) };
enum { OBJECTIVES(CHOICE_ID) };
enum { TARGETS(CHOICE_ID) TARGET_COUNT };

#endif
