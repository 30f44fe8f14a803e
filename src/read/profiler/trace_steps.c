#include "read/profiler/trace_steps.h"

#include "base/alloc.h"
#include "read/profiler/trace_passes.h"

/* A run of calls. */
typedef struct {
    int first, end;
    int op_count;
    double forward_us;
} TraceStep;

typedef struct {
    const Trace *trace;
    const Calls *calls;
    TraceStep *steps;
    int step_count;
} Divider;

static const TraceEvent *event_of(const Divider *divider, int call)
{
    return &divider->trace->events[divider->calls->calls[call].event];
}

static void cut(Divider *divider, int call)
{
    if (divider->step_count)
        divider->steps[divider->step_count - 1].end = call;
    APPEND(divider->steps, divider->step_count, (TraceStep){call, divider->calls->call_count});
}

/* By call: whether some backward call belongs to it. */
static bool *find_owners(const Calls *calls, bool *any)
{
    bool *owns = NEW(bool, calls->call_count);
    for (int i = 0; i < calls->call_count; i++)
        if (calls->calls[i].owner >= 0)
            *any = owns[calls->calls[i].owner] = true;
    return owns;
}

/* A step ends at a marker, or where the first op that had a gradient comes again after backward. */
static void divide_training(Divider *divider, const bool *owns)
{
    int first_owner = -1, after_backward = -1;
    for (int i = 0; i < divider->calls->call_count; i++) {
        CallKind kind = divider->calls->calls[i].kind;
        if (kind == CALL_STEP) {
            cut(divider, i);
            first_owner = after_backward = -1;
        } else if (kind == CALL_BACKWARD || (kind == CALL_OPTIMIZER && after_backward >= 0)) {
            after_backward = i + 1;
        } else if (owns[i] && first_owner < 0) {
            first_owner = i;
            after_backward = -1;
        } else if (owns[i]) {
            if (after_backward >= 0 &&
                event_of(divider, i)->name == event_of(divider, first_owner)->name)
                cut(divider, after_backward);
            after_backward = -1;
        }
    }
}

/* Without backward, a step ends at a marker, where the first outermost module is called again, or
 * else where the whole model repeats. */
static void divide_inference(Divider *divider)
{
    const Calls *calls = divider->calls;
    const TraceEvent *events = divider->trace->events;
    int *outermost = NEW(int, calls->module_count), model = -1;
    for (int i = 0; i < calls->module_count; i++) /* parents come first */
        outermost[i] = calls->modules[i].parent < 0 ? i : outermost[calls->modules[i].parent];
    for (int i = 0; i < calls->call_count; i++) {
        int module = calls->calls[i].module < 0 ? -1 : outermost[calls->calls[i].module];
        if (calls->calls[i].kind == CALL_STEP) {
            cut(divider, i);
            model = -1;
        } else if (module >= 0 && model < 0) {
            model = module;
        } else if (module > model && events[calls->modules[module].event].name ==
                                         events[calls->modules[model].event].name) {
            cut(divider, i);
            model = module;
        }
    }
    free(outermost);
    if (divider->step_count > 1 || calls->module_count)
        return;
    Counts starts = passes_find(divider->trace, calls);
    for (int i = 0; i < starts.count; i++)
        cut(divider, starts.items[i]);
    free(starts.items);
}

static int compare_sizes(const void *a, const void *b)
{
    const TraceStep *left = a, *right = b;
    return left->op_count != right->op_count ? left->op_count - right->op_count
                                             : left->first - right->first;
}

/* The profiler may stop just after a step has begun, or start just before one. */
static void drop_empty(Divider *divider)
{
    int most = 0, kept = 0;
    for (int s = 0; s < divider->step_count; s++) {
        TraceStep *step = &divider->steps[s];
        for (int i = step->first; i < step->end; i++)
            if (divider->calls->calls[i].kind == CALL_FORWARD) {
                step->op_count++;
                step->forward_us += divider->calls->calls[i].us;
            }
        most = MAX(most, step->forward_us > 0 ? step->op_count : 0);
    }
    for (int s = 0; s < divider->step_count; s++)
        if (divider->steps[s].forward_us > 0 && divider->steps[s].op_count > most / 4)
            divider->steps[kept++] = divider->steps[s];
    divider->step_count = kept;
}

static void choose_typical(const Divider *divider, Steps *steps)
{
    TraceStep *sorted = COPY(divider->steps, divider->step_count);
    qsort(sorted, divider->step_count, sizeof *sorted, compare_sizes);
    const TraceStep *typical = &sorted[divider->step_count / 2];
    for (int i = typical->first; i < typical->end; i++)
        if (divider->calls->calls[i].kind == CALL_FORWARD)
            APPEND(steps->ops, steps->op_count, i);
    free(sorted);
}

/* The nth call of a name stands for the typical step's nth; one more joins the op before it. */
static void line_up(const Divider *divider, Steps *steps)
{
    int name_count = divider->trace->texts.all.count;
    int *next = NEW(int, steps->op_count); /* by op: the next of its name, from 1 */
    int *waiting = NEW(int, name_count);   /* by name: the first that is not yet taken, from 1 */
    for (int s = 0; s < divider->step_count; s++) {
        for (int op = 0; op < steps->op_count; op++)
            waiting[event_of(divider, steps->ops[op])->name] = 0;
        for (int op = steps->op_count - 1; op >= 0; op--) {
            int *first = &waiting[event_of(divider, steps->ops[op])->name];
            next[op] = *first;
            *first = op + 1;
        }
        for (int i = divider->steps[s].first, op = 0; i < divider->steps[s].end; i++) {
            if (divider->calls->calls[i].kind != CALL_FORWARD)
                continue;
            int *first = &waiting[event_of(divider, i)->name];
            if (*first) {
                op = *first - 1;
                *first = next[op];
            }
            steps->op_of[i] = op;
        }
        if (s)
            steps->rest_us += divider->steps[s].forward_us;
        else
            steps->first_us += divider->steps[s].forward_us;
    }
    free(next);
    free(waiting);
}

Steps steps_of(const Trace *trace, const Calls *calls)
{
    Divider divider = {trace, calls};
    cut(&divider, 0);
    bool trains = false, *owns = find_owners(calls, &trains);
    if (trains)
        divide_training(&divider, owns);
    else
        divide_inference(&divider);
    free(owns);
    drop_empty(&divider);
    Steps steps = {.op_of = NEW(int, calls->call_count), .count = divider.step_count};
    for (int i = 0; i < calls->call_count; i++)
        steps.op_of[i] = -1;
    if (steps.count) {
        choose_typical(&divider, &steps);
        line_up(&divider, &steps);
    }
    free(divider.steps);
    return steps;
}

void steps_free(Steps *steps)
{
    free(steps->ops);
    free(steps->op_of);
}
