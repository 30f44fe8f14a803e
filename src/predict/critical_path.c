#include "predict/critical_path.h"

#include "base/alloc.h"

#include <string.h>

static int *new_indices(int count)
{
    int *indices = NEW(int, count);
    memset(indices, -1, count * sizeof *indices);
    return indices;
}

PathFinder path_finder_new(const Timetable *timetable, bool overlap)
{
    Shape shape = timetable->shape;
    int count = timetable->actions.count;
    PathFinder finder = {.timetable = timetable,
                         .overlap = overlap,
                         .before = NEW(Predecessors, count),
                         .last = new_indices(shape.ranks),
                         .times = NEW(ActionTimes, count),
                         .end_ms = NEW(double, shape.ranks)};
    int *in_box = new_indices(timetable->mailboxes),
        *on_link = new_indices(2 * shape.ranks * shape.chunks);
    for (int i = 0; i < count; i++) {
        Action action = timetable->actions.items[i];
        Mail mail = timetable->mail[i];
        int *last = &finder.last[timetable->rank_of[action.stage]];
        int *link = &on_link[2 * action.stage + (action.kind == ACTION_FORWARD)];
        finder.before[i] = (Predecessors){*last, in_box[mail.in], mail.out ? *link : -1};
        *last = i;
        if (mail.out)
            in_box[mail.out] = *link = i;
    }
    free(in_box);
    free(on_link);
    return finder;
}

void path_finder_free(PathFinder *finder)
{
    free(finder->before);
    free(finder->last);
    free(finder->times);
    free(finder->end_ms);
}

void path_finder_run(PathFinder *finder, const StageTimes *stages)
{
    simulate_actions(finder->timetable, stages, finder->overlap, finder->end_ms, finder->times);
}

/* The end of an action, or of the transfer that follows it. */
typedef struct {
    int action;
    bool sent;
} Moment;

static double moment_ms(const PathFinder *finder, Moment moment)
{
    if (moment.action < 0)
        return -1;
    return moment.sent ? finder->times[moment.action].sent_ms
                       : finder->times[moment.action].done_ms;
}

static Moment later_of(const PathFinder *finder, Moment a, Moment b)
{
    return b.action >= 0 && (a.action < 0 || moment_ms(finder, b) > moment_ms(finder, a)) ? b : a;
}

static Moment step_back(const PathFinder *finder, Moment moment, StageTimes *counts)
{
    Action action = finder->timetable->actions.items[moment.action];
    Mail mail = finder->timetable->mail[moment.action];
    Predecessors before = finder->before[moment.action];
    bool forward = action.kind == ACTION_FORWARD;
    StageTimes *own = &counts[action.stage];
    if (moment.sent) {
        if (mail.out && forward)
            own->send_ms++;
        else if (mail.out)
            own[-1].return_ms++;
        return later_of(finder, (Moment){moment.action, false}, (Moment){before.on_link, true});
    }
    own->forward_ms += forward;
    own->backward_ms += action.kind == ACTION_BACKWARD || action.kind == ACTION_INPUT_GRADIENT;
    own->weight_ms +=
        (action.kind == ACTION_WEIGHT_GRADIENT) - (action.kind == ACTION_INPUT_GRADIENT);
    if (mail.in && !finder->overlap && forward)
        own[-1].send_ms++;
    else if (mail.in && !finder->overlap)
        own->return_ms++;
    return later_of(finder, (Moment){before.on_rank, !finder->overlap},
                    (Moment){before.sender, finder->overlap});
}

void path_finder_count(const PathFinder *finder, int rank, StageTimes *counts)
{
    Shape shape = finder->timetable->shape;
    memset(counts, 0, (size_t)shape.ranks * shape.chunks * sizeof *counts);
    for (Moment moment = {finder->last[rank], !finder->overlap}; moment.action >= 0;)
        moment = step_back(finder, moment, counts);
}
