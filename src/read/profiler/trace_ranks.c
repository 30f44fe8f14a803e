#include "read/profiler/trace_ranks.h"

#include "base/alloc.h"

typedef struct {
    int ops;
    int rank, device; /* from 1, in order of their first op and their first kernel; or 0 */
} Process;

typedef struct {
    Process *processes;
    int ranks, devices;
    int runs;   /* of ops from one process; as many as the ranks if the files were joined end to end
                 */
    int chosen; /* process */
} Census;

static Census take_census(const Trace *trace)
{
    Census census = {.processes = NEW(Process, trace->processes.all.count)};
    for (int i = 0, last = -1; i < trace->event_count; i++) {
        int index = trace->process_of[trace->events[i].thread];
        Process *process = &census.processes[index];
        if (trace->events[i].kind == EVENT_KERNEL && !process->device)
            process->device = ++census.devices;
        if (trace->events[i].kind != EVENT_OP)
            continue;
        if (!process->ops++)
            process->rank = ++census.ranks;
        census.runs += index != last;
        last = index;
    }
    for (int i = 0; i < trace->processes.all.count; i++)
        if (census.processes[i].ops > census.processes[census.chosen].ops)
            census.chosen = i;
    return census;
}

/* A kernel names only its device, and correlations recur from rank to rank. `around` is the rank
 * of the last op before the event. Returns 0 if nothing tells. */
static int rank_of(const Census *census, const Process *process, EventKind kind, int around)
{
    if (process->rank || (kind != EVENT_KERNEL && kind != EVENT_DEVICE_OP))
        return process->rank;
    if (kind == EVENT_KERNEL && census->devices == census->ranks)
        return process->device;
    return census->runs == census->ranks ? around : 0;
}

static void keep_chosen(Trace *trace, const Census *census)
{
    int kept = 0, around = 1;
    for (int i = 0; i < trace->event_count; i++) {
        TraceEvent event = trace->events[i];
        const Process *process = &census->processes[trace->process_of[event.thread]];
        around = event.kind == EVENT_OP ? process->rank : around;
        int rank = rank_of(census, process, event.kind, around);
        if (!rank || rank == census->processes[census->chosen].rank)
            trace->events[kept++] = event;
    }
    trace->event_count = kept;
}

void trace_keep_one_rank(Trace *trace, Strings *warnings)
{
    Census census = take_census(trace);
    if (census.ranks > 1) {
        keep_chosen(trace, &census);
        strings_add(warnings,
                    "the trace has ops from %d processes: only those of pid %.40s are read",
                    census.ranks, trace->processes.all.items[census.chosen]);
    }
    free(census.processes);
}
