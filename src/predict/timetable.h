/* Who waits for whom in a step of a synchronous schedule, which does not depend on any duration. */
#ifndef STAGECUT_TIMETABLE_H
#define STAGECUT_TIMETABLE_H

#include "predict/schedule.h"

/* Beyond this many actions in a step, the step is estimated by a formula. */
enum { MAX_SIMULATED_ACTIONS = 4000000 };

/* The mailboxes of the message that an action waits for, and of the one that it sends; 0 is none.
 */
typedef struct {
    int in, out;
} Mail;

typedef struct {
    const Schedule *schedule;
    Shape shape;
    /* Of all ranks, each after those that it waits for. None if the step is too large. */
    Actions actions;
    Mail *mail; /* by action */
    int mailboxes;
    int *rank_of; /* by stage */
    int *held;    /* by stage: the most micro-batches at once; NULL without an order */
} Timetable;

bool timetable_build(Timetable *timetable, const Schedule *schedule, Shape shape, Error *error);
void timetable_free(Timetable *timetable);

/* How an action changes the micro-batches that its stage holds: by 1, 0 or -1. */
static inline int action_holds(const Schedule *schedule, Action action)
{
    static const int changes[] = {[ACTION_FORWARD] = 1,
                                  [ACTION_BACKWARD] = -1,
                                  [ACTION_INPUT_GRADIENT] = 0,
                                  [ACTION_WEIGHT_GRADIENT] = -1};
    return schedule->forward_only ? 0 : changes[action.kind];
}

#endif
