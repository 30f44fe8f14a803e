/* A table's rows, sorted out. Rows nest and repeat each other, and a table does not say how; the
 * rows of one family and shape are taken together as a group, whose time is its outermost row's. */
#ifndef STAGECUT_PROFILER_TABLE_GROUPS_H
#define STAGECUT_PROFILER_TABLE_GROUPS_H

#include "read/profiler/op_sizes.h"
#include "read/profiler/table_text.h"

enum { MOST_LEVELS = 8 };
/* The most groups that are compared with one another, which keeps huge tables linear. */
enum { MOST_COMPARED = 1000 };

/* The rows of a group that lie at one depth, and so do not hold each other. */
typedef struct {
    Label name;
    const TableRow *row; /* the first */
    double ms, calls;
} Level;

typedef struct {
    char *key;
    OpName op;
    Level *levels;
    int level_count, family;
    /* The outermost level. For a plain op, whose rows may be in any other, the time is its own. */
    const TableRow *row;
    double ms, calls;
    OpSizes sizes;
    bool plain;
    bool named; /* a kernel, an annotation or an op from outside ATen */
    bool annotation;
    bool estimated;
    double backward_op_ms; /* of the rows such as convolution_backward that have its shapes */
    double node_calls;     /* of the nodes whose gradient has its input's shape */
    double gradients;      /* stored for parameters of its weight's shape, or NAN */
    TensorShape output;    /* if those rows tell it */
} Group;

/* Backward shows at three depths, of which a table may have any. */
typedef struct {
    char *name;
    double engine_ms, node_ms, op_ms;
    double engine_calls, node_calls;
    bool guessed; /* `op_ms` holds a share of rows that forward has too */
} RowFamily;

typedef struct {
    Clock clock;
    Group *groups; /* in the table's order */
    RowFamily *families;
    int group_count, family_count;
    double listed_ms; /* the rows' own times; NAN without that column */
    double optimizer_ms, data_ms, communication_ms;
    double around_backward_ms; /* the own time of a user's annotation of it */
    double steps;
} Groups;

/* Borrows the table. O(rows). */
Groups groups_of(const Table *table);
double family_backward_ms(const RowFamily *family);
void groups_free(Groups *groups);

/* The family under which AccumulateGrad is counted. */
#define ACCUMULATE_FAMILY "accumulategrad"

#endif
