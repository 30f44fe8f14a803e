/* The words by which a job is told from other commands, and its config from other files. What they
 * mean is up to the frameworks' tables. Each list is parted by spaces, and '-' matches '_'. */
#ifndef STAGECUT_LAUNCH_VOCABULARY_H
#define STAGECUT_LAUNCH_VOCABULARY_H

/* Parts of a program's name. */
#define JOB_PROGRAMS                                                                               \
    "pretrain_ _pretraining finetune_ torchtitan run_train.sh vllm sglang llama-server llama-cli " \
    "llama-bench llama-run llama-completion llama.cpp llama_cpp"

/* Parts of an option's name. */
#define JOB_OPTIONS                                                                                \
    "parallel micro-batch global-batch local-batch train-batch num-layers hidden-size seq-len "    \
    "num-attention-heads recompute- activation-checkpoint zero-optimization zero-stage deepspeed " \
    "gradient-accumulation max-model-len gpu-memory-utilization max-num-seqs max-num-batched "     \
    "kv-cache-dtype tp-size pp-size dp-size ep-size mem-fraction context-length model-path "       \
    "chunked-prefill gpu-layers tensor-split ctx-size cpu-moe config-file"

#define JOB_SHORT_FLAGS "-tp -pp -dp --tp --pp --dp --ep -ngl -ts -ctk -ctv -sm -ot"

#endif
