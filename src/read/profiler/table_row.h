/* One row of a profiler table. */
#ifndef STAGECUT_TABLE_ROW_H
#define STAGECUT_TABLE_ROW_H

typedef enum { CLOCK_HOST, CLOCK_DEVICE, CLOCK_COUNT } Clock;

/* A figure whose column is absent is NAN. */
typedef struct {
    char *name, *shapes; /* `shapes` may be NULL */
    double calls;
    double self_ms[CLOCK_COUNT], total_ms[CLOCK_COUNT];
    double self_percent[CLOCK_COUNT];
    double memory_bytes[CLOCK_COUNT];
} TableRow;

#endif
