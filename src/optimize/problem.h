/* What the searches share: the limits on a plan, the best one so far, and the clock. Every plan is
 * judged by predict(), so a search can be wrong about a plan only by missing it. */
#ifndef STAGECUT_PROBLEM_H
#define STAGECUT_PROBLEM_H

#include "optimize/request.h"

/* Costs this close, relatively, are equal. */
#define TOLERANCE 1e-9
/* Shares of the time limit: for the search, and for that with the choice among equal plans. */
#define SEARCH_SHARE 0.8
#define FINISH_SHARE 0.9

/* Which of so many equal parts of the whole a time ends in. */
static inline int band_at(double ms, double whole_ms, int band_count)
{
    return ms > 0 ? (int)MIN(band_count * ms / whole_ms, band_count - 1) : 0;
}

/* Less is better, field by field. */
typedef struct {
    double shortfall_bytes; /* 0 if it fits; INFINITY if it cannot run */
    double cost;            /* ms, or minus the tokens for the objective capacity */
    int gpus;
    double spread; /* the sum of the ranks' squared times */
} Score;

typedef struct {
    const Request *request;
    Setup setup; /* with the batch held fixed */
    Predictor predictor;
    Prediction prediction; /* of the plan last scored */
    Error refusal;         /* why a plan was last refused */

    Plan base;     /* its order is kept within stages; it has the pins */
    int *segments; /* by layer: the pins before it */
    int pin_count;
    bool has_forbidden;
    bool is_chain;   /* there is no other order than the base's to consider */
    int slots;       /* replicas that the GPUs can hold, over all ranks */
    int ranks;       /* required, or 0 */
    Counts replicas; /* required: one for all stages, or one each; or none */
    bool uniform;    /* where a stage runs does not matter */

    double work_ms, dearest_ms; /* the least time of all the layers, and of the dearest one */

    Plan best;
    Score score;
    double lower_bound_ms;
    bool none_fits; /* proven */

    double began_s, deadline_s, reported_s, watched_s;
    long work;                     /* since the last look at the time */
    double earlier_work, overtime; /* the latter since time ran out */
    bool late, ran_late, cancelled, unwatched;
} Problem;

/* The problem must stay where it is. */
bool problem_begin(Problem *problem, const Request *request, Error *error);
void problem_free(Problem *problem);
/* The requested settings, with what it takes for this plan to keep the batch. */
Settings problem_settings(const Problem *problem, const Plan *plan);

/* By the clock, or by the work if the request counts that. */
double problem_now_s(const Problem *problem);
/* Counts work, in units of about 50 ns, and tells whether to stop. */
bool problem_spend(Problem *problem, long work);
bool problem_spend_prediction(Problem *problem, const Plan *plan);
/* Lets work go on until this share of the time limit has passed. */
void problem_allow(Problem *problem, double share);

static inline bool is_for_capacity(const Problem *problem)
{
    return problem->setup.settings.objective == OBJECTIVE_CAPACITY;
}

bool score_better(Score a, Score b);
Score problem_score(Problem *problem, const Plan *plan);
/* Scores the plan, and keeps a copy if it is within the limits and the best so far. */
Score problem_offer(Problem *problem, const Plan *plan);
/* The same for the plan that gives each layer these stages. */
Score problem_offer_stages(Problem *problem, const int *stage_of_layer, const int *replicas,
                           int stage_count);
/* The cost to beat: INFINITY until a plan fits. */
double problem_target(const Problem *problem);
bool problem_proven(const Problem *problem);

#endif
