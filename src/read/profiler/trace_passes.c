#include "read/profiler/trace_passes.h"

#include "base/alloc.h"
#include "read/profiler/op_sizes.h"

typedef struct {
    const Trace *trace;
    const Calls *calls;
    Counts weighted; /* the calls of convolutions, linear layers and embeddings */
} PassFinder;

static const TraceEvent *event_of(const PassFinder *finder, int call)
{
    return &finder->trace->events[finder->calls->calls[call].event];
}

static bool alike(const PassFinder *finder, int a, int b)
{
    const TraceEvent *left = event_of(finder, a), *right = event_of(finder, b);
    return left->name == right->name && left->shapes == right->shapes;
}

static OpName op_of(const PassFinder *finder, int call)
{
    return op_name(finder->trace->texts.all.items[event_of(finder, call)->name]);
}

static void list_weighted(PassFinder *finder)
{
    enum { UNSEEN, WEIGHTED, OTHER };
    char *seen = NEW(char, finder->trace->texts.all.count);
    for (int i = 0; i < finder->calls->call_count; i++) {
        if (finder->calls->calls[i].kind != CALL_FORWARD)
            continue;
        int name = event_of(finder, i)->name;
        if (seen[name] == UNSEEN) {
            OpName op = op_of(finder, i);
            bool weighted =
                op.kind == NAME_CONV || op.kind == NAME_EMBEDDING || op_is(&op, "linear addmm");
            seen[name] = weighted ? WEIGHTED : OTHER;
        }
        if (seen[name] == WEIGHTED)
            APPEND(finder->weighted.items, finder->weighted.count, i);
    }
    free(seen);
}

/* By the prefix function of Knuth, Morris and Pratt. */
static int shortest_period(const PassFinder *finder)
{
    const int *calls = finder->weighted.items;
    int count = finder->weighted.count, *border = NEW(int, count), length = 0;
    for (int i = 1; i < count; i++) {
        while (length && !alike(finder, calls[i], calls[length]))
            length = border[length - 1];
        length += alike(finder, calls[i], calls[length]);
        border[i] = length;
    }
    free(border);
    return count - length;
}

/* The channels or features that go into the op or come out of it; not above 0 if unknown. */
static double width(const PassFinder *finder, int call, bool output)
{
    int text = event_of(finder, call)->shapes;
    OpName op = op_of(finder, call);
    Shapes shapes = shapes_parse(text < 0 ? NULL : finder->trace->texts.all.items[text]);
    OpSizes sizes = op_sizes(&op, &shapes);
    if (op.kind == NAME_CONV)
        return output ? sizes.weight.dims[0] : sizes.input.dims[1];
    return output ? sizes.fan_out : sizes.fan_in;
}

static bool is_whole_model(const PassFinder *finder, int period)
{
    const int *calls = finder->weighted.items;
    NameClass first = op_of(finder, calls[0]).kind, last = op_of(finder, calls[period - 1]).kind;
    if (period < 2 || last == NAME_EMBEDDING)
        return false;
    if (first == NAME_EMBEDDING)
        return true;
    double in = width(finder, calls[0], false), out = width(finder, calls[period - 1], true);
    if (in > 0 && out > 0)
        return in != out;
    /* Without shapes: convolutions, and then a classifier. */
    return first == NAME_CONV && op_of(finder, calls[1]).kind == NAME_CONV && last == NAME_LINEAR;
}

Counts passes_find(const Trace *trace, const Calls *calls)
{
    PassFinder finder = {.trace = trace, .calls = calls};
    list_weighted(&finder);
    Counts starts = {0};
    const int *weighted = finder.weighted.items;
    int count = finder.weighted.count, period = shortest_period(&finder);
    bool repeats =
        weighted && period < count && count % period == 0 && is_whole_model(&finder, period);
    for (int i = period; repeats && i < count; i += period) {
        int lead = 0; /* the ops before its first weight, as the first pass has them */
        while (lead < weighted[0] && weighted[i] - lead - 1 > weighted[i - 1] &&
               alike(&finder, weighted[0] - lead - 1, weighted[i] - lead - 1))
            lead++;
        APPEND(starts.items, starts.count, weighted[i] - lead);
    }
    free(finder.weighted.items);
    return starts;
}
