/* What a table holds as a whole, which decides how each of its rows is taken. */
#ifndef STAGECUT_PROFILER_TABLE_TOTALS_H
#define STAGECUT_PROFILER_TABLE_TOTALS_H

#include "read/profiler/shapes.h"
#include "read/profiler/table_text.h"
#include "read/profiler/texts.h"

typedef struct {
    Clock clock;       /* the GPU's, if it has any time */
    bool kernels_only; /* no op has GPU time */
    bool trains, has_shapes;
    bool has_namespaces; /* aten::, which came in 2020 */
    bool has_products;   /* linear or matmul, which hold mm and bmm */
    bool has_addmm, has_product_nodes;
    bool has_plain_attention; /* made of other ops */
    Texts parameter_shapes;
    double *gradients; /* by parameter shape */
} TableTotals;

TableTotals totals_of(const Table *table);
/* How many were stored for parameters of this shape, or NAN. */
double totals_gradients(const TableTotals *totals, const TensorShape *shape);
void totals_free(TableTotals *totals);

/* Where a table has only one of these two columns, it serves for both. */
double row_total_ms(const TableRow *row, Clock clock);
double row_own_ms(const TableRow *row, Clock clock);
/* A kernel, or the GPU's copy of an annotation: it repeats the time of an op. */
bool row_is_on_device(const TableRow *row);
/* As convolution_backward is. */
bool row_is_backward_op(const TableRow *row);
/* torch.utils.bottleneck once printed each row's total as its own time too. Returns whether the
 * table is such a one, and then leaves it as those are that have no column of own times. */
bool table_drop_false_self_times(Table *table);

#endif
