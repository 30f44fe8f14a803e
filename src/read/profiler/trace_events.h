/* The events of a Chrome trace that matter here, streamed into 32 bytes each. */
#ifndef STAGECUT_PROFILER_TRACE_EVENTS_H
#define STAGECUT_PROFILER_TRACE_EVENTS_H

#include "read/profiler/op_names.h"
#include "read/profiler/texts.h"
#include "read/reader.h"

#include <stdint.h>

typedef enum {
    EVENT_OP,
    EVENT_SCOPE,     /* an annotation or a module */
    EVENT_LAUNCH,    /* a call to the GPU's runtime */
    EVENT_KERNEL,    /* not a copy */
    EVENT_DEVICE_OP, /* an op's time on the GPU, as torch.autograd.profiler once wrote it */
} EventKind;

typedef struct {
    double start_us, us;
    int name, shapes; /* in `texts`; `shapes` may be -1 */
    uint32_t link;    /* 1 + an op's sequence number or a kernel's correlation; or 0 */
    unsigned thread : 22, kind : 3;
    unsigned element_bytes : 5; /* of the first real operand, else of the first; or 0 */
    unsigned integral : 1;      /* it has tensors, and none holds real numbers */
} TraceEvent;

typedef struct {
    TraceEvent *events;
    int event_count;
    Texts texts, processes;
    int *process_of, thread_count; /* by thread */
    char *device;                  /* the name of the GPU that ran the first kernel, or NULL */
} Trace;

/* Whether or not it succeeds, call trace_free(). */
bool trace_read(Reading *reading, Trace *trace, Error *error);
void trace_free(Trace *trace);

#endif
