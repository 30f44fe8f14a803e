/* The prediction for one plan: what each stage costs, what each GPU holds, how fast it all runs. */
#ifndef STAGECUT_PREDICTION_H
#define STAGECUT_PREDICTION_H

#include "predict/memory.h"
#include "predict/prefix_sums.h"
#include "predict/stage_cost.h"

/* One step of a serving engine, in one stage. */
typedef struct {
    double ms, send_ms;
} StageStep;

typedef struct {
    Load load;
    int rank, in_flight;
    int chosen_blocks; /* by recompute auto */
    Pricing pricing;
    int rest;                          /* the position from which pricing.rest holds */
    double compute_ms;                 /* C(i) */
    double collective_ms[GROUP_COUNT]; /* within that */
    Traffic traffic;                   /* A(i) */
    Link link;                         /* to the next stage */
    Transfer transfer;
    StageStep decode, prompt; /* where requests decode: a step without prompts, and one with */
    Footprint footprint;
} StagePrediction;

typedef struct {
    Placement placement;
    Load load;                 /* of its stages, each shared weight counted once */
    double tie_ms;             /* to sync the weights that other ranks have too */
    double sync_ms, update_ms; /* once a step; under pipedream, once a micro-batch */
    /* Per micro-batch of the whole pipeline, so that the period is the measure of each. */
    double compute_share_ms, sync_share_ms, link_share_ms, busy_ms;
    double collective_share_ms[GROUP_COUNT]; /* within compute_share_ms */
    Memory memory;
    bool piped; /* something crosses a cut of its stages */
} RankPrediction;

typedef enum { LIMIT_COMPUTE, LIMIT_COLLECTIVE, LIMIT_SYNC, LIMIT_LINK, LIMIT_BUBBLE } LimitKind;

/* Requests that go on after their prompts, each followed at once by the next. All NAN without. */
typedef struct {
    double concurrency;        /* over all replicas */
    double running;            /* of those; the others wait */
    double groups;             /* into which a replica's are divided, to go round its pipeline */
    double batch;              /* the requests in a group */
    double ttft_ms, queue_ms;  /* to the first token; and of that, the wait for room to run */
    double tpot_ms, decode_ms; /* for each later one; and of that, what no other prompt causes */
    double output_tokens_per_s;
    double host_ms;    /* that the engine adds to each step */
    double latency_ms; /* what the objective latency minimizes */
    double cost_ms;    /* by the objective, and far more where it misses max-tpot */
    bool too_slow;     /* for max-tpot */
} Serving;

typedef struct {
    StagePrediction *stages;
    RankPrediction *ranks;
    int stage_count, rank_count, gpus;
    int microbatches; /* per replica in a step */
    double period_ms;
    double step_ms; /* NAN under an asynchronous schedule */
    double samples_per_s;
    double tokens_per_s, mfu;        /* NAN where they do not apply */
    double bubble, collective_share; /* of the GPUs' time: outside their layers, and in the layers'
                                        communication */
    double kv_tokens;                /* NAN unless serving */
    bool simulated;                  /* event by event */
    bool fits, tight;                /* it fits; but only by taking some of the headroom */
    double shortfall_bytes;          /* the most that a rank takes beyond its budget, or 0 */
    double days, cost;               /* for the setting tokens, at the setting price; else NAN */
    int fullest_rank;                /* with the least room, or the most missing */
    LimitKind limit;
    int limit_at; /* a rank; for a link, the stage before it */
    GroupId limit_group;
    Serving serving;
} Prediction;

static inline bool prediction_decodes(const Prediction *prediction)
{
    return prediction->serving.concurrency > 0;
}

void prediction_free(Prediction *prediction);

/* What the optimizer minimizes, but for capacity: the step if there is one, else the period. */
double prediction_cost_ms(const Prediction *prediction);
/* What the objective maximizes: samples per second, tokens of cache, or the inverse of latency. */
double prediction_merit(const Setup *setup, const Prediction *prediction);
/* The step; or else the time for a token, or the period. */
double prediction_pace_ms(const Prediction *prediction);
/* "stage 0 compute", "stage 3 tp communication", "cut 2 transfer", "pipeline bubble". */
Label prediction_limit(const Prediction *prediction);
/* "stage 3" or, where a rank holds several, "rank 3". */
Label prediction_rank_name(const Prediction *prediction, int rank);

/* The variant that prices the layer at this position of that stage. */
const Variant *prediction_variant(const Setup *setup, const Prediction *prediction, int stage,
                                  int position);
/* The sum over the groups. */
double groups_ms(const double ms[GROUP_COUNT]);
/* "measured", "estimated" or "partly estimated", of the layers' times. O(layers). */
const char *prediction_timing(const Setup *setup, const Plan *plan, const Prediction *prediction);

#endif
