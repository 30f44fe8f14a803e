#include "read/profiler/trace_calls.h"

#include "base/alloc.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

/* Times are rounded to nanoseconds, so an event may seem to start just before the last one ends. */
static const double SLACK_US = 0.0025;
/* How far back a node without a sequence number looks for its op. */
enum { MOST_SOUGHT = 64 };

/* A sequence number or a correlation, seen within a call. */
typedef struct {
    uint32_t id;
    int event, call;
} CallLink;

typedef struct {
    CallLink *items;
    int count;
} Links;

typedef struct {
    int call, module; /* those that are open, or -1 */
    double call_end_us;
    int last_call;
} Thread;

typedef struct {
    const Trace *trace;
    Calls *calls;
    Activity *parts; /* by text */
    OpName **ops;    /* by text, once needed */
    Thread *threads;
    Links sequences, launches;
    bool has_engine, has_kernels;
    EventKind op_kind;
} Walker;

static int compare_events(const void *a, const void *b)
{
    const TraceEvent *left = a, *right = b;
    if (left->start_us != right->start_us)
        return left->start_us < right->start_us ? -1 : 1;
    if (left->us != right->us)
        return left->us > right->us ? -1 : 1;
    return (left->kind != EVENT_SCOPE) * (1 + left->kind) -
           (right->kind != EVENT_SCOPE) * (1 + right->kind);
}

static const OpName *op_of(Walker *walker, int event)
{
    int name = walker->trace->events[event].name;
    if (!walker->ops[name]) {
        OpName op = op_name(walker->trace->texts.all.items[name]);
        walker->ops[name] = COPY(&op, 1);
    }
    return walker->ops[name];
}

static double end_us(const TraceEvent *event)
{
    return event->start_us + event->us - SLACK_US;
}

static void enter_module(Walker *walker, Thread *thread, int event)
{
    Calls *calls = walker->calls;
    if (thread->module >= 0)
        calls->modules[thread->module].has_children = true;
    APPEND(calls->modules, calls->module_count, (Module){event, thread->module});
    thread->module = calls->module_count - 1;
}

static void add_call(Walker *walker, Thread *thread, int event, CallKind kind)
{
    Calls *calls = walker->calls;
    const TraceEvent *outer = &walker->trace->events[event];
    APPEND(calls->calls, calls->call_count,
           (Call){.us = walker->has_kernels && kind != CALL_DATA ? 0 : outer->us,
                  .event = event,
                  .module = thread->module,
                  .owner = -1,
                  .kind = kind});
    if (kind == CALL_STEP)
        return;
    thread->last_call = thread->call = calls->call_count - 1;
    thread->call_end_us = end_us(outer);
}

/* Before its wrappers came, autograd added up the gradients of a tensor between its nodes. */
static bool is_gradient_sum(Walker *walker, const Thread *thread, int event)
{
    if (walker->has_engine || thread->last_call < 0)
        return false;
    CallKind last = walker->calls->calls[thread->last_call].kind;
    return (last == CALL_BACKWARD || last == CALL_GRADIENT_SUM) &&
           op_is(op_of(walker, event), "add sum view");
}

/* Until 2022, what record_function() marked had the category of an op. */
static bool is_annotation(Walker *walker, int event)
{
    const TraceEvent *marked = &walker->trace->events[event];
    const char *name = walker->trace->texts.all.items[marked->name];
    if (marked->kind == EVENT_SCOPE || strpbrk(name, " #"))
        return true;
    const OpName *op = op_of(walker, event);
    return !marked->link && !strstr(name, "::") && !text_starts(name, "triton") &&
           op->kind == NAME_PLAIN && !op_is(op, ARITHMETIC " cat");
}

static void start_outermost(Walker *walker, Thread *thread, int event, Activity part)
{
    static const CallKind kinds[] = {
        [ACTIVITY_ENGINE] = CALL_BACKWARD, [ACTIVITY_NODE] = CALL_BACKWARD,
        [ACTIVITY_STEP] = CALL_STEP,       [ACTIVITY_OPTIMIZER] = CALL_OPTIMIZER,
        [ACTIVITY_DATA] = CALL_DATA,       [ACTIVITY_COMMUNICATION] = CALL_COMMUNICATION};
    if (part == ACTIVITY_MODULE)
        enter_module(walker, thread, event);
    else if (part == ACTIVITY_NODE && walker->trace->events[event].kind == EVENT_SCOPE)
        return; /* a user's own name for the whole of backward */
    else if (part != ACTIVITY_OP)
        add_call(walker, thread, event, kinds[part]);
    else if (!is_annotation(walker, event))
        add_call(walker, thread, event,
                 is_gradient_sum(walker, thread, event) ? CALL_GRADIENT_SUM : CALL_FORWARD);
}

static void note_within(Walker *walker, const Thread *thread, int index, Activity part)
{
    const TraceEvent *events = walker->trace->events, *event = &events[index];
    Call *call = &walker->calls->calls[thread->call];
    Links *sequences = &walker->sequences;
    if (call->kind == CALL_BACKWARD && part == ACTIVITY_NODE &&
        walker->parts[events[call->event].name] == ACTIVITY_ENGINE)
        call->event = index;
    if (call->kind == CALL_BACKWARD && part == ACTIVITY_OP && event->link &&
        op_is(op_of(walker, index), "conv1d conv2d conv3d linear"))
        walker->calls->recomputes = true;
    if (call->kind != CALL_FORWARD || !event->link || event->kind == EVENT_SCOPE)
        return;
    /* Several ops see one number; the last to start is the one that takes it. */
    CallLink link = {event->link, index, thread->call};
    if (sequences->count && sequences->items[sequences->count - 1].id == link.id)
        sequences->count--;
    APPEND(sequences->items, sequences->count, link);
}

static void visit(Walker *walker, int index)
{
    const TraceEvent *events = walker->trace->events, *event = &events[index];
    Thread *thread = &walker->threads[event->thread];
    const Module *modules = walker->calls->modules;
    if (event->start_us >= thread->call_end_us)
        thread->call = -1;
    while (thread->module >= 0 && event->start_us >= end_us(&events[modules[thread->module].event]))
        thread->module = modules[thread->module].parent;
    if (event->kind == EVENT_LAUNCH) {
        CallLink link = {event->link, index, thread->call};
        if (link.call < 0) {
            link.call = walker->calls->call_count;
            APPEND(walker->calls->calls, walker->calls->call_count,
                   (Call){.us = 0,
                          .event = index,
                          .module = thread->module,
                          .owner = -1,
                          .kind = CALL_BARE});
        }
        APPEND(walker->launches.items, walker->launches.count, link);
        return;
    }
    Activity part = walker->parts[event->name];
    if (thread->call < 0)
        start_outermost(walker, thread, index, part);
    if (thread->call >= 0)
        note_within(walker, thread, index, part);
}

static int compare_links(const void *a, const void *b)
{
    const CallLink *left = a, *right = b;
    return left->id != right->id ? (left->id > right->id) - (left->id < right->id)
                                 : left->event - right->event;
}

/* The call of the last link with this id before the event or, since the GPU has its own clock, of
 * the first after it; else -1. Ids recur when traces have been joined. */
static int linked_call(const Links *links, uint32_t id, int event)
{
    int low = 0, high = links->count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (compare_links(&links->items[middle], &(CallLink){id, event}) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    if (id && low > 0 && links->items[low - 1].id == id)
        return links->items[low - 1].call;
    return id && low < links->count && links->items[low].id == id ? links->items[low].call : -1;
}

static void sort_links(Links *links)
{
    if (links->count)
        qsort(links->items, links->count, sizeof(CallLink), compare_links);
}

static void link_kernels(Walker *walker)
{
    Calls *calls = walker->calls;
    sort_links(&walker->launches);
    for (int i = 0; i < walker->trace->event_count; i++) {
        const TraceEvent *kernel = &walker->trace->events[i];
        if (kernel->kind != EVENT_KERNEL)
            continue;
        int index = linked_call(&walker->launches, kernel->link, i);
        Call *call = index >= 0 ? &calls->calls[index] : NULL;
        if (walker->parts[kernel->name] == ACTIVITY_COMMUNICATION) {
            calls->communication_us += kernel->us;
        } else if (!call) {
            calls->unlinked_us += kernel->us;
        } else {
            call->event = call->kind == CALL_BARE && call->us == 0 ? i : call->event;
            call->us += kernel->us;
        }
    }
}

/* Backward runs in reverse: the nearest op of the node's family before call `from`, or -1. */
static int guess_owner(Walker *walker, int node, int from)
{
    const Call *calls = walker->calls->calls;
    for (int i = from - 1; i >= MAX(0, from - MOST_SOUGHT); i--)
        if (calls[i].kind == CALL_FORWARD && text_equal(op_of(walker, calls[i].event)->family.text,
                                                        op_of(walker, node)->family.text))
            return i;
    return -1;
}

/* What has no number, as AccumulateGrad has not, follows the node that fed it. */
static void link_backward(Walker *walker)
{
    sort_links(&walker->sequences);
    int owner = -1, from = 0;
    for (int i = 0; i < walker->calls->call_count; i++) {
        Call *call = &walker->calls->calls[i];
        if (call->kind == CALL_FORWARD) {
            owner = i;
            from = i + 1;
        }
        if (call->kind != CALL_BACKWARD && call->kind != CALL_GRADIENT_SUM)
            continue;
        int found = -1;
        if (call->kind == CALL_BACKWARD && walker->sequences.count)
            found = linked_call(&walker->sequences, walker->trace->events[call->event].link,
                                call->event);
        else if (call->kind == CALL_BACKWARD)
            found = guess_owner(walker, call->event, from);
        if (found >= 0 && found < i)
            from = owner = found;
        call->owner = owner;
    }
}

static void classify_names(Walker *walker)
{
    const Trace *trace = walker->trace;
    walker->parts = NEW(Activity, trace->texts.all.count);
    walker->ops = NEW(OpName *, trace->texts.all.count);
    for (int i = 0; i < trace->texts.all.count; i++) {
        walker->parts[i] = op_activity(trace->texts.all.items[i]);
        walker->has_engine |= walker->parts[i] == ACTIVITY_ENGINE;
    }
    int thread_count = 0;
    bool has_launches = false;
    for (int i = 0; i < trace->event_count; i++) {
        const TraceEvent *event = &trace->events[i];
        thread_count = MAX(thread_count, (int)event->thread + 1);
        walker->has_kernels |= event->kind == EVENT_KERNEL;
        has_launches |= event->kind == EVENT_LAUNCH;
        if (event->kind == EVENT_DEVICE_OP)
            walker->op_kind = EVENT_DEVICE_OP;
    }
    walker->has_kernels &= has_launches; /* which alone lead from a kernel to its op */
    walker->threads = NEW(Thread, thread_count);
    for (int i = 0; i < thread_count; i++)
        walker->threads[i] =
            (Thread){.call = -1, .module = -1, .call_end_us = -INFINITY, .last_call = -1};
}

Calls calls_of(Trace *trace)
{
    Calls calls = {COPY((Call *)NULL, 0), COPY((Module *)NULL, 0)};
    Walker walker = {trace, &calls, .op_kind = EVENT_OP};
    if (trace->event_count)
        qsort(trace->events, trace->event_count, sizeof(TraceEvent), compare_events);
    classify_names(&walker);
    for (int i = 0; i < trace->event_count; i++) {
        EventKind kind = trace->events[i].kind;
        if (kind == walker.op_kind || kind == EVENT_SCOPE || kind == EVENT_LAUNCH)
            visit(&walker, i);
    }
    link_kernels(&walker);
    link_backward(&walker);
    calls.on_gpu = walker.has_kernels || walker.op_kind == EVENT_DEVICE_OP;
    for (int i = 0; i < trace->texts.all.count; i++)
        free(walker.ops[i]);
    free(walker.ops);
    free(walker.parts);
    free(walker.threads);
    free(walker.sequences.items);
    free(walker.launches.items);
    return calls;
}

void calls_free(Calls *calls)
{
    free(calls->calls);
    free(calls->modules);
}
