#include "support/jobs.h"

#include "support/support.h"

const char *megatron_script(const char *more)
{
    return scratch(
        "train.sh",
        keep(text_format(
            "#!/bin/bash\n"
            "#SBATCH --nodes=2\n"
            "#SBATCH --gres=gpu:h100:8\n"
            "export CUDA_DEVICE_MAX_CONNECTIONS=1\n"
            "TP=${TP:-2} # within a node\n"
            "MODEL=(\n"
            "    --num-layers 24 --hidden-size 1024 --ffn-hidden-size 2816\n"
            "    --num-attention-heads 16 --group-query-attention --num-query-groups 4\n"
            "    --swiglu --normalization RMSNorm --disable-bias-linear\n"
            "    --position-embedding-type rope --untie-embeddings-and-output-weights\n"
            "    --vocab-size 128000 --seq-length $((4 * 1024))\n"
            ")\n"
            "srun torchrun --nnodes $SLURM_NNODES --nproc_per_node 8 pretrain_gpt.py \\\n"
            "    \"${MODEL[@]}\" \\\n"
            "    --tensor-model-parallel-size $TP \\\n"
            "    --sequence-parallel \\\n"
            "    --pipeline-model-parallel-size 4 \\\n"
            "    --micro-batch-size 2 \\\n"
            "    --global-batch-size 64 \\\n"
            "    --use-distributed-optimizer \\\n"
            "    --ckpt-format torch_dist \\\n"
            "    --bf16 --lr 3e-4 %s\n",
            more)));
}
