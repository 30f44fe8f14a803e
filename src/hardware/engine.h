/* The software that runs a job: how its kernels, buffers and overheads differ from the ideal. The
 * catalog is data/engines.ini. */
#ifndef STAGECUT_ENGINE_H
#define STAGECUT_ENGINE_H

#include "base/units.h"
#include "hardware/catalog.h"
#include "settings/choices.h"

/* What only an engine that serves has. */
typedef struct {
    /* Its defaults; each pair is for other GPUs, and for large ones. */
    double chunk, large_chunk;       /* the most tokens in a step */
    double requests, large_requests; /* the most that run at once */
    double memory_fraction;          /* 0: what leaves the working memory that it expects */
    /* 1: the fraction is of what weights and working memory leave; */
    double fraction_of_free;
    /* 1: it is for weights and cache alone. With neither, it is for all that the engine holds. */
    double fraction_is_static;
    /* Working memory for each word of the vocabulary and each request that may run. */
    double sampler_bytes;
    /* The tokens to which a request's cache is rounded up, or 0. */
    double cache_page;
    /* 1: the host holds the embedding, and can hold blocks and experts */
    double uses_host;
    /* 1: one step holds both prompts and requests that decode */
    double mixes_phases;
    /* 1: a pipeline decodes a group of requests in each stage at once */
    double fills_ring;
    /* The share of its groups that a prompt in another holds up. */
    double held_up;
    /* 1: it sums products in 16 bits, where that is faster */
    double sums_narrowly;
    /* The most chunks of a prompt that are in a pipeline at once. */
    double chunks_in_flight;
    /* The speeds of these reads, beside the GPU's stream_efficiency; packed weights are those of
     * under 8 bits that are no experts'. */
    double weight_reads, packed_reads, expert_reads, cache_reads;
    /* The most that its products read through one multiprocessor, in bytes per second. */
    double multiprocessor_bandwidth;
    /* The speed of a product that must first widen its weights, and of collectives in a node. */
    double dequantized_products, collectives;
    /* The size from which a collective nears its links' rate. */
    double collective_ramp_bytes;
    /* To make a product's input as narrow as its weights, with a scale for each block. */
    double block_cast_ms;
    /* Its time for a kernel, beside the GPU's replay_overhead; more for a product of experts, and
     * for an exchange of tokens among them. */
    double launches, expert_launch_ms, exchange_ms;
    /* The host's time: for each operator of a step that no graph holds, which is one with prompts;
     * for each request in each step; and before a request's first step. */
    double operator_ms, request_ms, arrival_ms;
    /* The steps that a first token waits for, to be scheduled and to be sent. */
    double waited_steps;
    /* The share of the other requests' prompts that a prompt queues behind. */
    double bunched;
} ServingEngine;

/* Plain values: copy it by assignment. */
typedef struct {
    Label name;
    /* 1: gradient sync runs beside backward unless it is told otherwise */
    double overlaps_sync;
    /* 1: likewise, tp and ep collectives beside compute */
    double overlaps_comm;
    /* 1: in a pipeline, whole weights and gradients stay from one micro-batch to the next */
    double keeps_gathered;
    /* 1: ZeRO-1 all-reduces whole gradients, and gathers weights, with no compute beside */
    double gathers_late;
    /* The shares of these that selective recomputation repeats. */
    double selective_attention;
    double selective_products;
    double selective_pointwise;
    /* The pieces in which logits are made, */
    double loss_chunks;
    /* and the copies of them in 32 bits that the loss holds in passing. */
    double loss_copies;
    /* The speeds of these beside the GPU's measured kernels. */
    double products;
    double fp8_products;
    double mxfp8_products;
    double fp4_products;
    double expert_products;
    double attention;
    double network;
    /* The bytes that these move, beside those that the parts count. */
    double pointwise;
    double scores; /* of eager attention */
    double casts;
    double block_casts;
    double routing;
    double update;
    /* What compilation leaves of pointwise work, and of the host's. */
    double compiled;
    /* The host's time for an operator, beside the GPU's host_overhead; */
    double host;
    /* what CUDA graphs leave of it; */
    double graphed;
    /* and that for each expert of a product, which no graph holds. */
    double expert_overhead_ms;
    /* The shares of these that compute can hide: tp and ep, cp, and gradient sync. */
    double comm_hidden;
    double cp_hidden;
    double sync_hidden;
    /* The share of a transfer that holds up both its stages even where it is overlapped. */
    double transfer_blocking;
    /* For each transfer between stages, and each step. */
    double transfer_overhead_ms;
    double step_overhead_ms;
    /* The reserve: the context and the libraries' workspaces; the buffers of each group of GPUs;
     * and the allocator's slack, as a share of the activations. */
    double context_bytes;
    double communicator_bytes;
    double slack;
    /* Saved beyond what fused kernels need, as a share of that. */
    double extra_saved;
    /* Of weights as narrow operands, beside the wide one. */
    double weight_copies;
    /* The share of the other GPUs' tokens that a product saves, of those that it gathered. */
    double gathered_saved;
    /* Held for each trained parameter of a replicated stage, to sync it: without ZeRO, and with. */
    double bucket_bytes, zero_bucket_bytes;
    bool serves; /* and does not train */
    ServingEngine serving;
} Engine;

extern const Figure engine_figures[];

static inline bool engine_serves(int engine)
{
    return engine >= ENGINE_VLLM;
}

/* By an ENGINE_*. */
Engine engine_of(int engine);
/* One that adds nothing, for times that were recorded with their engine's overheads in them. */
Engine engine_plain(void);

#endif
