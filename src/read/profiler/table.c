/* Reads the tables that torch.profiler and torch.autograd.profiler print. */
#include "base/alloc.h"
#include "base/text.h"
#include "read/profiler/chain.h"
#include "read/profiler/table_notes.h"
#include "read/profiler/table_totals.h"

#include <math.h>
#include <string.h>

static bool could_follow(const Group *group, const TensorShape *shape)
{
    const TensorShape *input = &group->sizes.input;
    if (group->op.kind == NAME_CONV)
        return op_could_give(&group->sizes, shape) && shape->dims[2] <= input->dims[2];
    return op_is(&group->op, "maxpool* avgpool* adaptive*") && input->rank > 2 && shape->rank > 1 &&
           shape->dims[0] == input->dims[0] && shape->dims[1] == input->dims[1] &&
           shape_size(shape) < shape_size(input);
}

/* What a call allocated and did not free, or NAN. */
static double kept_bytes(const TableRow *row)
{
    double bytes = fmax(row->memory_bytes[CLOCK_HOST], row->memory_bytes[CLOCK_DEVICE]);
    return bytes > 0 ? round(bytes / row->calls) : NAN;
}

/* A table has no strides. Failing a gradient, take the largest tensor that could be the output
 * and, at two bytes or more for each element, fits in what the op allocated. */
static double output_elements(const Groups *groups, const Group *group, bool *guessed)
{
    if (!isnan(group->sizes.output))
        return group->sizes.output;
    if (group->output.rank)
        return shape_size(&group->output);
    double most = NAN, least = NAN, kept = kept_bytes(group->row);
    for (int i = 0; i < MIN(groups->group_count, MOST_COMPARED); i++) {
        const TensorShape *shape = &groups->groups[i].sizes.input;
        if (!could_follow(group, shape) || 2 * shape_size(shape) > 1.01 * kept)
            continue;
        most = fmax(most, shape_size(shape));
        least = fmin(least, shape_size(shape));
    }
    *guessed = group->op.kind == NAME_CONV && least < most && isnan(kept);
    return most;
}

static void add_sizes(const Groups *groups, const Group *group, bool has_shapes, ProfileOp *op)
{
    if (has_shapes) {
        double output = output_elements(groups, group, &op->output_guessed);
        op->output_bytes = ASSUMED_ELEMENT_BYTES * output;
        /* A checkpoint calls an op twice for one weight. */
        op->parameters =
            fmin(op->calls, ceil(group->gradients / groups->steps)) * group->sizes.parameters;
        op->parameter_bytes = ASSUMED_ELEMENT_BYTES * op->parameters;
        op->forward.flops = op->calls * op_flops(&group->op, &group->sizes, output);
    } else if (!op->no_op) {
        op->output_bytes = kept_bytes(group->row);
    }
    bool keeps_nothing = op->no_op || op_reuses_tensor(op->name);
    op->saved_bytes = keeps_nothing && has_shapes ? 0 : op->calls * op->output_bytes;
}

static void add_group(const Groups *groups, const Group *group, Pass backward, Profile *profile)
{
    char *name = text_format(group->annotation ? "%s, outside ops" : "%s", group->row->name);
    ProfileOp *op = profile_add_op(profile, name, group->row->shapes);
    free(name);
    op->no_op = group->annotation;
    op->calls = ceil(group->calls / groups->steps);
    op->forward.ms = group->ms / groups->steps;
    op->forward.estimated = group->estimated;
    op->backward = backward;
    op->backward.ms /= groups->steps;
    add_sizes(groups, group, profile->element_bytes, op);
}

/* Two uses of an embedding's shape, but one gradient: the head shares its weight. */
static void tie_head(const Group *group, Profile *profile)
{
    ProfileOp *op = &profile->ops[profile->op_count - 1];
    if (group->op.kind != NAME_LINEAR || !(group->gradients <= group->calls))
        return;
    for (int i = 0; op->owner < 0 && i < MIN(profile->op_count, MOST_COMPARED); i++) {
        const ProfileOp *shared = &profile->ops[i];
        Shapes shapes = shapes_parse(shared->shapes);
        if (!shape_equal(&shapes.of[0], &group->sizes.weight) ||
            op_name(shared->name).kind != NAME_EMBEDDING || !(op->parameters >= shared->parameters))
            continue;
        op->owner = i;
        op->parameters -= shared->parameters;
        op->parameter_bytes -= shared->parameter_bytes;
    }
}

/* Where a group stands if the table is sorted: embeddings, images from large to small, the rest,
 * the loss. Otherwise rows are in order of first call. */
static double likely_place(const Group *group, bool by_size)
{
    const TensorShape *input = &group->sizes.input;
    if (group->op.kind == NAME_EMBEDDING)
        return -INFINITY;
    if (group->op.kind == NAME_LOSS || op_is(&group->op, "logsoftmax"))
        return 1 + (group->op.kind == NAME_LOSS);
    return by_size && input->rank >= 4 ? -input->dims[2] : 0;
}

typedef struct {
    double place;
    int group;
} Placed;

static int compare_places(const void *a, const void *b)
{
    const Placed *left = a, *right = b;
    return left->place != right->place ? (left->place > right->place) - (left->place < right->place)
                                       : left->group - right->group;
}

static void add_groups(const Table *table, const Groups *groups, const Pass *backward,
                       Profile *profile)
{
    bool has_convs = false;
    for (int i = 0; i < groups->group_count; i++) {
        has_convs |= groups->groups[i].op.kind == NAME_CONV;
        if (groups->groups[i].sizes.input.rank)
            profile->element_bytes = ASSUMED_ELEMENT_BYTES;
    }
    Placed *order = NEW(Placed, groups->group_count);
    for (int i = 0; i < groups->group_count; i++) {
        const Group *group = &groups->groups[i];
        order[i] = (Placed){table->sorted ? likely_place(group, has_convs) : 0, i};
        order[i].place = group->annotation ? INFINITY : order[i].place;
    }
    qsort(order, groups->group_count, sizeof *order, compare_places);
    for (int i = 0; i < groups->group_count; i++) {
        const Group *group = &groups->groups[order[i].group];
        if (group->ms <= 0)
            continue;
        add_group(groups, group, backward[order[i].group], profile);
        tie_head(group, profile);
    }
    free(order);
}

static void add_leftover(const Leftover *left, double steps, Profile *profile)
{
    if (left->forward_ms + left->backward_ms < 1e-6)
        return;
    ProfileOp *op = profile_add_op(profile, "the rest: views, copies, Python", NULL);
    op->no_op = true;
    op->forward.ms = left->forward_ms / steps;
    op->backward.ms = left->backward_ms / steps;
    if (profile->element_bytes)
        op->parameters = op->parameter_bytes = op->saved_bytes = 0;
}

static void take_table(const Table *table, Profile *profile)
{
    Groups groups = groups_of(table);
    Pass *backward = NEW(Pass, groups.group_count);
    Leftover left = table_share_times(table, &groups, backward);
    add_groups(table, &groups, backward, profile);
    add_leftover(&left, groups.steps, profile);
    profile->partial = left.partial || !table->closed;
    profile->unlisted_ms =
        profile->partial && !left.partial ? INFINITY : left.unlisted_ms / groups.steps;
    for (int i = 0; i < profile->op_count; i++)
        profile->has_backward |= profile->ops[i].backward.ms > 0;
    profile_find_batch(profile);
    table_describe(table, &groups, &left, profile);
    free(backward);
    groups_free(&groups);
}

bool table_profile(Reading *reading, Profile *profile, Error *error)
{
    Table table;
    int number = MAX(1, reading->settings->table), count;
    bool ok = table_text_parse(reading, number, &table, &count, error);
    if (ok && count > 1)
        strings_add(&profile->warnings,
                    "the file has %d tables: using table %d, at line %d; --table N chooses", count,
                    number, table.line);
    if (ok && table_drop_false_self_times(&table))
        strings_add(&profile->warnings,
                    "the table's Self column repeats its totals, so nested rows are told by their "
                    "names; torch.utils.bottleneck also lists only the slowest calls");
    if (ok)
        take_table(&table, profile);
    table_free(&table);
    return ok &&
           (profile->op_count || fail(error, "%s:%d: no op in the profiler table took any time",
                                      reading->name, table.line));
}

static bool read_table(Reading *reading, Error *error)
{
    return profile_read_chain(table_profile, reading, error);
}

const Reader table_reader = {.name = "profiler-table",
                             .description = "PyTorch profiler table",
                             .recognises = table_text_recognised,
                             .read = read_table,
                             .traits = READS_TABLE};
