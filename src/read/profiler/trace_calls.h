/* A trace's outermost ops, each with the time of all that ran within it. */
#ifndef STAGECUT_PROFILER_TRACE_CALLS_H
#define STAGECUT_PROFILER_TRACE_CALLS_H

#include "read/profiler/trace_events.h"

typedef enum {
    CALL_FORWARD,
    CALL_BACKWARD,
    CALL_GRADIENT_SUM, /* in backward, between two nodes */
    CALL_OPTIMIZER,
    CALL_DATA,
    CALL_COMMUNICATION,
    CALL_STEP, /* the start of one */
    CALL_BARE, /* a launch outside any op, named after its kernel */
} CallKind;

typedef struct {
    double us;  /* on the GPU if any kernel was recorded; else, and for data, on the host */
    int event;  /* for a backward call, the node within autograd's wrapper */
    int module; /* the innermost around it, or -1 */
    int owner;  /* of a backward call: the forward call that it belongs to, or -1 */
    CallKind kind;
} Call;

typedef struct {
    int event, parent; /* or -1 */
    bool has_children;
} Module;

typedef struct {
    Call *calls; /* in order of their start */
    Module *modules;
    int call_count, module_count;
    bool on_gpu;
    double unlinked_us, communication_us; /* of kernels that are in no call */
    bool recomputes;                      /* forward ops run again within backward */
} Calls;

/* Sorts the trace's events. O(n log n). */
Calls calls_of(Trace *trace);
void calls_free(Calls *calls);

#endif
