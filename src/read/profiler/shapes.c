#include "read/profiler/shapes.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

/* No tensor is larger, and products of a few such counts stay finite. */
static const double MOST_ELEMENTS = 1e14;

static TensorShape parse_dims(const char *at)
{
    TensorShape shape = SCALAR;
    for (at += strspn(at, "[ "); isdigit((unsigned char)*at); at += strspn(at, ", ")) {
        if (shape.rank == MAX_RANK)
            return (TensorShape){0};
        double dim = 0;
        while (isdigit((unsigned char)*at))
            dim = 10 * dim + (*at++ - '0');
        shape.dims[shape.rank++] = dim;
    }
    double elements = shape_size(&shape);
    return *at == ']' && elements > 0 && elements <= MOST_ELEMENTS ? shape : (TensorShape){0};
}

Shapes shapes_parse(const char *text)
{
    Shapes shapes = {0};
    int depth = 0, count = 0;
    for (const char *at = text; at && *at && count < SHAPES_MOST_OPERANDS; at++) {
        depth += (*at == '[') - (*at == ']');
        if (*at == '[' && depth == 2)
            shapes.of[count++] = parse_dims(at);
    }
    return shapes;
}

double shape_size(const TensorShape *shape)
{
    return shape->rank ? shape_elements(shape) : NAN;
}

Label shape_label(const TensorShape *shape)
{
    Label label = {""};
    for (int i = 0; i < shape->rank; i++)
        label = label_of("%s%s%.0f", label.text, i ? "x" : "", shape->dims[i]);
    return label;
}
