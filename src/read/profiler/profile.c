#include "read/profiler/profile.h"

#include "base/alloc.h"
#include "base/text.h"

#include <math.h>

ProfileOp *profile_add_op(Profile *profile, const char *name, const char *shapes)
{
    Pass unknown = {.flops = NAN, .moved_bytes = NAN};
    APPEND(profile->ops, profile->op_count,
           (ProfileOp){.name = text_copy(name),
                       .shapes = text_copy(shapes),
                       .module = -1,
                       .calls = 1,
                       .forward = unknown,
                       .backward = unknown,
                       .output_bytes = NAN,
                       .saved_bytes = NAN,
                       .parameter_bytes = NAN,
                       .parameters = NAN,
                       .owner = -1});
    return &profile->ops[profile->op_count - 1];
}

char *profile_describe_op(const ProfileOp *op)
{
    Buffer name = {0};
    buffer_puts(&name, op_short_name(op->name));
    OpName known = op_name(op->name);
    Shapes shapes = shapes_parse(op->shapes);
    OpSizes sizes = op_sizes(&known, &shapes);
    if (sizes.input.rank)
        buffer_printf(&name, " %s", shape_label(&sizes.input).text);
    if (sizes.weight.rank > 1)
        buffer_printf(&name, " * %s", shape_label(&sizes.weight).text);
    if (op->calls > 1 && !op->no_op)
        buffer_printf(&name, " (%.0f calls)", op->calls);
    return buffer_take(&name);
}

void profile_add_detail(Profile *profile, const char *key, double value)
{
    if (value > 0)
        APPEND(profile->details, profile->detail_count, (Detail){text_copy(key), value});
}

/* A product's rows may be tokens, so it is believed only where nothing else tells. */
void profile_find_batch(Profile *profile)
{
    double batch = NAN, rows = NAN;
    for (int i = 0; i < profile->op_count; i++) {
        OpName op = op_name(profile->ops[i].name);
        Shapes shapes = shapes_parse(profile->ops[i].shapes);
        double told = op_sizes(&op, &shapes).batch;
        if (op.kind == NAME_LINEAR)
            rows = isnan(rows) ? told : rows;
        else if (isnan(batch) || (batch == 1 && op.kind == NAME_EMBEDDING && told > 1))
            batch = told; /* positions are looked up once for the whole batch */
    }
    batch = isnan(batch) ? rows : batch;
    profile->batch_size = batch <= 1 << 24 ? (int)batch : 0;
}

double profile_total_ms(const Profile *profile)
{
    double ms = 0;
    for (int i = 0; i < profile->op_count; i++)
        ms += profile->ops[i].forward.ms + profile->ops[i].backward.ms;
    return ms;
}

void profile_free(Profile *profile)
{
    for (int i = 0; i < profile->op_count; i++) {
        free(profile->ops[i].name);
        free(profile->ops[i].shapes);
        free(profile->ops[i].node);
    }
    for (int i = 0; i < profile->module_count; i++)
        free(profile->modules[i].label);
    for (int i = 0; i < profile->detail_count; i++)
        free(profile->details[i].key);
    free(profile->ops);
    free(profile->modules);
    free(profile->details);
    free(profile->device);
    strings_free(&profile->warnings);
    *profile = (Profile){0};
}

/* A product has two gradients to find, each as costly as itself. */
double usual_backward_ratio(NameClass kind)
{
    return kind == NAME_CONV || kind == NAME_LINEAR ? 2 : 1;
}
