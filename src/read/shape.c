#include "read/shape.h"

#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <stdlib.h>

/* PyTorch prints a negative attribute as an unsigned 64-bit number. */
static const char *parse_integer(const char *text, double *number)
{
    char *end;
    if (!isdigit((unsigned char)text[*text == '-']))
        return NULL;
    *number = (double)(long long)strtoull(text, &end, 10);
    return *end == '.' ? NULL : end + (*end == 'L');
}

TensorShape shape_parse(const char *text, const char **end)
{
    TensorShape shape = SCALAR;
    double size;
    if (*text != '(') {
        text = parse_integer(text, &size);
        shape = text ? SHAPE(size) : shape;
    } else {
        for (text = text_skip_space(text + 1); *text != ')';) {
            text = parse_integer(text, &size);
            if (!text)
                return (TensorShape){0};
            shape = shape_inserted(shape, shape.rank, size);
            text = text_skip_space(text + (*text == ','));
        }
        text++;
    }
    if (end && text)
        *end = text;
    return text ? shape : (TensorShape){0};
}

void shape_write(Buffer *buffer, const TensorShape *shape, const char *separator)
{
    for (int i = 0; i < shape->rank; i++) {
        buffer_puts(buffer, i ? separator : "");
        buffer_puts(buffer, format_exact(shape->dims[i]).text);
    }
}

double shape_elements_from(const TensorShape *shape, int axis)
{
    double elements = 1;
    for (int i = axis; i < shape->rank; i++)
        elements *= shape->dims[i];
    return elements;
}

double shape_elements(const TensorShape *shape)
{
    return shape->known ? shape_elements_from(shape, 0) : 0;
}

int shape_axis(const TensorShape *shape, double axis)
{
    axis += axis < 0 ? shape->rank : 0;
    return axis >= 0 && axis < shape->rank ? (int)axis : -1;
}

double shape_dim(const TensorShape *shape, int axis)
{
    axis = shape_axis(shape, axis);
    return axis < 0 ? 1 : shape->dims[axis];
}

bool shape_equal(const TensorShape *a, const TensorShape *b)
{
    bool equal = a->known == b->known && a->rank == b->rank;
    for (int i = 0; equal && i < a->rank; i++)
        equal = a->dims[i] == b->dims[i];
    return equal;
}

TensorShape shape_with(TensorShape shape, int axis, double size)
{
    axis = shape_axis(&shape, axis);
    if (axis >= 0)
        shape.dims[axis] = size;
    return shape;
}

TensorShape shape_without(TensorShape shape, int axis)
{
    axis = shape_axis(&shape, axis);
    if (axis < 0)
        return shape;
    for (shape.rank--; axis < shape.rank; axis++)
        shape.dims[axis] = shape.dims[axis + 1];
    return shape;
}

TensorShape shape_swapped(TensorShape shape, int axis, int other)
{
    if (shape_axis(&shape, axis) < 0 || shape_axis(&shape, other) < 0)
        return shape;
    return shape_with(shape_with(shape, axis, shape_dim(&shape, other)), other,
                      shape_dim(&shape, axis));
}

TensorShape shape_inserted(TensorShape shape, int axis, double size)
{
    if (shape.rank == MAX_RANK)
        return shape_with(shape, -1, shape_dim(&shape, -1) * size);
    axis += axis < 0 ? shape.rank + 1 : 0;
    axis = axis < 0 || axis > shape.rank ? 0 : axis;
    for (int i = shape.rank++; i > axis; i--)
        shape.dims[i] = shape.dims[i - 1];
    shape.dims[axis] = size;
    return shape;
}

TensorShape shape_broadcast(const TensorShape *a, const TensorShape *b)
{
    TensorShape result = a->rank >= b->rank ? *a : *b;
    for (int axis = -result.rank; axis < 0; axis++) {
        double left = shape_dim(a, axis), right = shape_dim(b, axis);
        if (left != right && left != 1 && right != 1)
            return (TensorShape){0};
        result = shape_with(result, axis, left == 1 ? right : left);
    }
    return result;
}
