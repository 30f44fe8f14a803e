#include "read/profiler/table_survey.h"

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
           (op_part(row->name) == PART_OP || strstr(row->name, "Kernel"));
}

static void note_parameter(Survey *survey, const TableRow *row)
{
    Shapes shapes = shapes_parse(row->shapes);
    survey->gradients[texts_add(&survey->parameter_shapes, shape_label(&shapes.of[0]).text)] +=
        row->calls;
}

double survey_gradients(const Survey *survey, const TensorShape *shape)
{
    int index = names_find(&survey->parameter_shapes.index, shape_label(shape).text);
    return index < 0 || !shape->rank ? NAN : survey->gradients[index];
}

bool row_is_backward_op(const TableRow *row)
{
    const char *last = strrchr(row->name, '_');
    bool cut_within = last && text_ends(last, "...") && last[1] == 'b' &&
                      strncmp(last, "_backward", strlen(last) - strlen("...")) == 0;
    return (cut_within || strstr(row->name, "_backward")) && !strchr(row->name, ' ');
}

static void look_through(const Table *table, Survey *survey)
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
        survey->has_shapes |= row->shapes != NULL;
        survey->has_namespaces |= text_starts(row->name, "aten::");
        Part part = op_part(row->name);
        bool node = part == PART_ENGINE || part == PART_NODE;
        survey->trains |= node || part == PART_OPTIMIZER || row_is_backward_op(row);
        survey->has_products |= !node && op_is(&op, "linear matmul");
        survey->has_addmm |= !node && op_is(&op, "addmm");
        survey->has_product_nodes |= node && op.kind == OP_LINEAR;
        survey->has_plain_attention |= op_is(&op, "scaleddotproductattentionmath");
        if (op_accumulates(row->name) && row->shapes)
            note_parameter(survey, row);
    }
    survey->clock = op_ms + kernel_ms > 0 ? CLOCK_DEVICE : CLOCK_HOST;
    survey->kernels_only = kernel_ms > 0 && op_ms == 0;
}

Survey survey_of(const Table *table)
{
    Survey survey = {.gradients = NEW(double, table->row_count)};
    look_through(table, &survey);
    return survey;
}

void survey_free(Survey *survey)
{
    texts_free(&survey->parameter_shapes);
    free(survey->gradients);
}
