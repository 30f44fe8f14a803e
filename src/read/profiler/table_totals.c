#include "read/profiler/table_totals.h"

#include "base/alloc.h"
#include "base/text.h"
#include "read/profiler/op_names.h"

#include <math.h>
#include <string.h>

double row_total_ms(const TableRow *row, Clock clock)
{
    return isnan(row->total_ms[clock]) ? fmax(row->self_ms[clock], 0) : row->total_ms[clock];
}

double row_own_ms(const TableRow *row, Clock clock)
{
    return isnan(row->self_ms[clock]) ? row_total_ms(row, clock) : row->self_ms[clock];
}

bool row_is_on_device(const TableRow *row)
{
    double host_ms = fmax(row->total_ms[CLOCK_HOST], row->self_ms[CLOCK_HOST]);
    double device_ms = row_total_ms(row, CLOCK_DEVICE);
    if (!isnan(host_ms))
        return host_ms == 0 && device_ms > 0;
    /* With the host's columns cut away, a kernel is what is no op and holds nothing else. */
    return device_ms > 0 && row_own_ms(row, CLOCK_DEVICE) == device_ms &&
           !text_starts(row->name, "aten::") &&
           (op_activity(row->name) == ACTIVITY_OP || strstr(row->name, "Kernel"));
}

static void note_parameter(TableTotals *totals, const TableRow *row)
{
    Shapes shapes = shapes_parse(row->shapes);
    totals->gradients[texts_add(&totals->parameter_shapes, shape_label(&shapes.of[0]).text)] +=
        row->calls;
}

double totals_gradients(const TableTotals *totals, const TensorShape *shape)
{
    int index = names_find(&totals->parameter_shapes.index, shape_label(shape).text);
    return index < 0 || !shape->rank ? NAN : totals->gradients[index];
}

bool row_is_backward_op(const TableRow *row)
{
    const char *last = strrchr(row->name, '_');
    bool cut_within = last && text_ends(last, "...") && last[1] == 'b' &&
                      strncmp(last, "_backward", strlen(last) - strlen("...")) == 0;
    return (cut_within || strstr(row->name, "_backward")) && !strchr(row->name, ' ');
}

static void look_through(const Table *table, TableTotals *totals)
{
    double op_ms = 0, kernel_ms = 0;
    for (int i = 0; i < table->row_count; i++) {
        const TableRow *row = &table->rows[i];
        if (row_is_on_device(row)) {
            kernel_ms += row_total_ms(row, CLOCK_DEVICE);
            continue;
        }
        op_ms += row_total_ms(row, CLOCK_DEVICE);
        OpName op = op_name(row->name);
        totals->has_shapes |= row->shapes != NULL;
        totals->has_namespaces |= text_starts(row->name, "aten::");
        Activity part = op_activity(row->name);
        bool node = part == ACTIVITY_ENGINE || part == ACTIVITY_NODE;
        totals->trains |= node || part == ACTIVITY_OPTIMIZER || row_is_backward_op(row);
        totals->has_products |= !node && op_is(&op, "linear matmul");
        totals->has_addmm |= !node && op_is(&op, "addmm");
        totals->has_product_nodes |= node && op.kind == NAME_LINEAR;
        totals->has_plain_attention |= op_is(&op, "scaleddotproductattentionmath");
        if (op_accumulates(row->name) && row->shapes)
            note_parameter(totals, row);
    }
    totals->clock = op_ms + kernel_ms > 0 ? CLOCK_DEVICE : CLOCK_HOST;
    totals->kernels_only = kernel_ms > 0 && op_ms == 0;
}

/* Whether one of the rows must run within the other: a layer's op, or a node, and another name of
 * its family. Products are left out, since addmm and mm lie side by side. */
static bool must_nest(const TableRow *a, const TableRow *b)
{
    OpName first = op_name(a->name), second = op_name(b->name);
    if (text_equal(a->name, b->name) || !text_equal(first.family.text, second.family.text))
        return false;
    if (op_activity(a->name) == ACTIVITY_NODE)
        return row_is_backward_op(b);
    return first.kind > NAME_HELPER && second.kind == first.kind &&
           !op_is(&first, "addmm mm bmm") && op_activity(b->name) == ACTIVITY_OP &&
           !row_is_backward_op(a) && !row_is_backward_op(b);
}

bool table_drop_false_self_times(Table *table)
{
    enum { MOST_PAIRED = 60 };
    bool nests = false;
    for (int i = 0; i < table->row_count; i++)
        if (table->rows[i].self_ms[CLOCK_HOST] != table->rows[i].total_ms[CLOCK_HOST])
            return false;
    for (int i = 0; i < MIN(table->row_count, MOST_PAIRED); i++)
        for (int k = 0; !nests && k < MIN(table->row_count, MOST_PAIRED); k++)
            nests = must_nest(&table->rows[i], &table->rows[k]);
    for (int i = 0; nests && i < table->row_count; i++)
        for (Clock clock = 0; clock < CLOCK_COUNT; clock++)
            table->rows[i].self_ms[clock] = NAN;
    return nests;
}

TableTotals totals_of(const Table *table)
{
    TableTotals totals = {.gradients = NEW(double, table->row_count)};
    look_through(table, &totals);
    return totals;
}

void totals_free(TableTotals *totals)
{
    texts_free(&totals->parameter_shapes);
    free(totals->gradients);
}
