/* What --optimize would find. It runs beside the search, with the whole time limit, for as long as
 * no bound shows that it is of no use; so the search cannot lose to it. */
#ifndef STAGECUT_CURRENT_H
#define STAGECUT_CURRENT_H

#include "base/workers.h"
#include "optimize/space.h"

typedef struct {
    Request request;
    double began_s;
    bool held[SETTING_COUNT];
    Trial loose;       /* borrows the current plan, with no headroom if the answer may be tight */
    Space space;       /* of its shapes, if it has bounds */
    double most_merit; /* that it could have, once it is ruled out; else 0 */
    Workers *workers;  /* while it runs */
    Trial trial;
} Current;

/* It must stay where it is until current_finish(). Where it seems that nothing fits, it begins only
 * with current_weigh(). */
void current_start(Current *current, const Request *request, const Trial *now,
                   const Progress *progress);
/* Ends it if it cannot beat the merit that the search has; without any, its plan is the answer. */
void current_weigh(Current *current, double merit, const Progress *progress);
bool current_is_running(const Current *current);
/* Waits for the answer, which is {0} if it was ruled out or there is none. */
Trial current_finish(Current *current, const Progress *progress);

#endif
