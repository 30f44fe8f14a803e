/* What the optimizer is asked, and what it answers. */
#ifndef STAGECUT_REQUEST_H
#define STAGECUT_REQUEST_H

#include "base/alloc.h"
#include "base/progress.h"
#include "predict/predict.h"

/* What the optimizer can say of its answer. */
typedef struct {
    bool ran;
    /* No plan within the limits does better. If the plan does not fit: none does. */
    bool proven;
    bool kept_shape; /* the limits held the ranks and replicas */
    bool piped;      /* they ruled out a single rank */
    bool timed_out;
    /* If not 0, the answer is the tight start, and the best other plan found costs so many times as
     * much. */
    double headroom_price;
    /* On prediction_cost_ms(), for every plan that fits; NAN for the objective capacity. */
    double lower_bound_ms;
    double cost_ms; /* of the answer; INFINITY unless it fits with the headroom */
    double seconds;
} Outcome;

typedef struct {
    const Model *model;
    const Settings *settings; /* `gpus` is the budget, whether given or not */
    /* The result is no worse than this plan, if it can run. It also gives the pins, the forbidden
     * cuts and, unless the settings do, the global batch. */
    const Plan *start;
    double time_limit_s;
    /* It stops by the work that a quick machine would do, or else by the clock with some grace; so
     * runs that time out mostly agree. */
    bool repeatable;
    /* Its seconds are those that the counted work should take, so no clock sways the answer. */
    bool counts_work;
    bool quick;          /* cut only the listed order, and attempt no proof */
    bool keeps_shape;    /* the ranks and replicas stay those of `start` */
    bool orders_gpus;    /* those of a list for each rank may change places */
    bool needs_pipeline; /* one rank will not do */
    bool keeps_tight;    /* the start is tight, but stays unless another plan is as fast */
    /* If not 0, a step this long is of no use. An answer that is no shorter then means only that
     * none is, unless it timed out. */
    double cutoff_ms;
    const Progress *progress;
    /* If not NULL, it is shown the best plan so far now and then. */
    void (*watch)(void *context, const Plan *plan, const Settings *settings);
    void *watch_context;
} Request;

static inline double request_grace_s(const Request *request)
{
    const double most_s = 0.2;
    return request->repeatable ? MIN(most_s, 2 * request->time_limit_s) : 0;
}

/* The usual headroom never makes a plan that fits give way to a slower one; a given one does. */
static inline bool may_be_tight(const Settings *settings)
{
    return !setting_given(settings, SET_HEADROOM);
}

/* The caller owns it. */
typedef struct {
    Plan plan;
    Settings settings; /* as requested, and with the batch given if the plan would change it */
    Outcome outcome;
} Answer;

#endif
