#include "read/profiler/table_groups.h"

#include "base/alloc.h"
#include "base/text.h"
#include "read/profiler/table_totals.h"

#include <math.h>
#include <string.h>

typedef struct {
    Groups *groups;
    Names keys, families;
    TableTotals totals;
    double optimizer_steps;
} Sorter;

static int family_of(Sorter *sorter, const char *name)
{
    Groups *groups = sorter->groups;
    int found = names_find(&sorter->families, name);
    if (found >= 0)
        return found;
    APPEND(groups->families, groups->family_count, (RowFamily){text_copy(name)});
    found = groups->family_count - 1;
    return names_add(&sorter->families, groups->families[found].name, found);
}

/* linear, matmul and addmm see one product in different shapes. */
static char *key_of(const OpName *op, const OpSizes *sizes)
{
    if (op->kind == NAME_LINEAR)
        return text_format("linear %g %g %g", sizes->output, sizes->fan_in, sizes->fan_out);
    bool by_weight = op->kind == NAME_CONV || op->kind == NAME_EMBEDDING;
    TensorShape input = sizes->input, weight = by_weight ? sizes->weight : (TensorShape){0};
    if (op->kind == NAME_CONV && input.rank == 4 && input.dims[2] == 1) { /* conv1d, as it is run */
        input = shape_without(input, 2);
        weight = shape_without(weight, 2);
    }
    return text_format("%s %s %s", op->family.text, shape_label(&input).text,
                       shape_label(&weight).text);
}

/* Takes the key. */
static Group *group_of(Sorter *sorter, char *key, const OpName *op)
{
    Groups *groups = sorter->groups;
    int index = names_add(&sorter->keys, key, groups->group_count);
    if (index == groups->group_count)
        APPEND(groups->groups, groups->group_count,
               (Group){key, *op, .family = family_of(sorter, op->family.text)});
    else
        free(key);
    return &groups->groups[index];
}

static void add_to_level(Group *group, Label name, const TableRow *row, double ms)
{
    int index = 0;
    while (index < group->level_count && !text_equal(group->levels[index].name.text, name.text))
        index++;
    if (index == MOST_LEVELS)
        return;
    if (index == group->level_count)
        APPEND(group->levels, group->level_count, (Level){name, row});
    Level *level = &group->levels[index];
    level->ms += ms;
    level->calls += row->calls;
    if (!group->row || level->ms > group->ms) {
        group->row = level->row;
        group->ms = level->ms;
        group->calls = level->calls;
    }
}

/* relu and relu_ lie side by side, and so do the two products that linear may call. */
static Label level_name(const OpName *op, const char *name)
{
    if (op_is(op, "addmm matmul mm bmm"))
        return label_of("product");
    return label_of("%.*s", (int)strlen(name) - text_ends(name, "_"), name);
}

/* Whether the row's time shows better in the rows within it, or in those around it. */
static bool is_shown_elsewhere(const Sorter *sorter, const OpName *op)
{
    return op->kind == NAME_HELPER || op_is(op, "crossentropy* instancenorm") ||
           (sorter->totals.has_products && op_is(op, "mm bmm")) ||
           (sorter->totals.has_plain_attention && op_is(op, "scaleddot*"));
}

/* A kernel, an annotation or an op from outside ATen: its own time stands under its name. */
static void add_named(Sorter *sorter, const TableRow *row)
{
    Clock clock = sorter->groups->clock;
    OpName op = op_name(row->name);
    op.kind = sorter->totals.kernels_only ? NAME_PLAIN : op.kind;
    Group *group = group_of(sorter, text_format("named %s", row->name), &op);
    add_to_level(group, label_of("own"), row, row_own_ms(row, clock));
    group->plain = group->named = true;
    group->annotation = row_own_ms(row, clock) < 0.9 * row_total_ms(row, clock);
}

/* The top rows of a table may have backward's products without their nodes. Two of three products
 * are backward's, and all of mm if forward ran addmm. Returns backward's part. */
static double guess_backward_product(Sorter *sorter, const OpName *op, double ms)
{
    double backward_ms = sorter->totals.has_addmm && op_is(op, "mm") ? ms : 2 * ms / 3;
    int index = family_of(sorter, op->family.text);
    sorter->groups->families[index].op_ms += backward_ms;
    sorter->groups->families[index].guessed = true;
    return backward_ms;
}

static void add_forward(Sorter *sorter, const TableRow *row)
{
    OpName op = op_name(row->name);
    Shapes shapes = shapes_parse(row->shapes);
    OpSizes sizes = op_sizes(&op, &shapes);
    bool bare_product = op_is(&op, "mm bmm"), plain = op.kind == NAME_PLAIN || bare_product;
    Clock clock = sorter->groups->clock;
    double ms = plain ? row_own_ms(row, clock) : row_total_ms(row, clock);
    bool guessed = bare_product && sorter->totals.trains && !sorter->totals.has_product_nodes;
    if (guessed)
        ms -= guess_backward_product(sorter, &op, ms);
    bool updates_parameter = plain && totals_gradients(&sorter->totals, &sizes.input) > 0;
    bool on_scalars = sorter->totals.has_shapes && !row->shapes && op_is(&op, ARITHMETIC);
    if (is_shown_elsewhere(sorter, &op) || updates_parameter || on_scalars)
        return;
    Group *group = group_of(sorter, key_of(&op, &sizes), &op);
    add_to_level(group, plain && !guessed ? label_of("own") : level_name(&op, row->name), row, ms);
    group->plain = plain && !guessed && group->level_count == 1;
    group->estimated |= guessed && ms > 0;
}

static void add_node(Sorter *sorter, const TableRow *row, Activity part)
{
    OpName op = op_name(op_accumulates(row->name) ? ACCUMULATE_FAMILY : row->name);
    int index = family_of(sorter, op.family.text);
    RowFamily *family = &sorter->groups->families[index];
    double ms = row_total_ms(row, sorter->groups->clock);
    if (part == ACTIVITY_ENGINE) {
        family->engine_ms += ms;
        family->engine_calls += row->calls;
    } else {
        family->node_ms += ms;
        family->node_calls += row->calls;
    }
}

static Group *find_group(const Sorter *sorter, const OpName *op, const Shapes *shapes)
{
    OpSizes sizes = op_sizes(op, shapes);
    char *key = key_of(op, &sizes);
    int found = names_find(&sorter->keys, key);
    free(key);
    return found < 0 ? NULL : &sorter->groups->groups[found];
}

static void count_node(const Sorter *sorter, const TableRow *row)
{
    OpName op = op_name(row->name);
    Shapes shapes = shapes_parse(row->shapes);
    Group *group = find_group(sorter, &op, &shapes);
    if (group)
        group->node_calls += row->calls;
}

/* Its operands are the output's gradient, then the forward op's; cuDNN's had the input first. */
static void add_backward_op(Sorter *sorter, const TableRow *row)
{
    OpName op = op_name(row->name);
    if (op.kind == NAME_HELPER)
        return;
    int index = family_of(sorter, op.family.text);
    sorter->groups->families[index].op_ms += row_own_ms(row, sorter->groups->clock);
    Shapes given = shapes_parse(row->shapes);
    for (int gradient = 0; gradient < 2; gradient++) {
        Group *group = find_group(sorter, &op, &(Shapes){{given.of[!gradient], given.of[2]}});
        if (!group)
            continue;
        group->backward_op_ms =
            fmax(group->backward_op_ms, row_total_ms(row, sorter->groups->clock));
        group->output = given.of[gradient];
        return;
    }
}

static bool is_python_or_runtime(const char *name)
{
    return strstr(name, ".py(") || *name == '<' || *name == '[' || text_starts(name, "cuda") ||
           text_starts(name, "hip") || text_starts(name, "cuLaunch");
}

static void add_op(Sorter *sorter, const TableRow *row)
{
    OpName op = op_name(row->name);
    if (!sorter->totals.kernels_only &&
        (row_is_backward_op(row) || is_python_or_runtime(row->name)))
        return;
    if (text_starts(row->name, "aten::") ||
        (!sorter->totals.kernels_only && !sorter->totals.has_namespaces &&
         (row->shapes || op.kind != NAME_PLAIN || op_is(&op, ARITHMETIC " cat"))))
        add_forward(sorter, row);
    else if (!sorter->totals.kernels_only && strcasestr(row->name, "backward"))
        sorter->groups->around_backward_ms += fmax(row->self_ms[sorter->groups->clock], 0);
    else if (sorter->totals.kernels_only || op.kind != NAME_HELPER)
        add_named(sorter, row);
}

static void add_row(Sorter *sorter, const TableRow *row)
{
    Groups *groups = sorter->groups;
    Activity part = op_activity(row->name);
    if (part == ACTIVITY_STEP && !row_is_on_device(row))
        groups->steps += row->calls;
    if (row_is_on_device(row) != sorter->totals.kernels_only ||
        (sorter->totals.kernels_only && part != ACTIVITY_OP && part != ACTIVITY_COMMUNICATION))
        return;
    groups->listed_ms += row->self_ms[groups->clock];
    if (text_starts(row->name, "Optimizer.step"))
        sorter->optimizer_steps = fmax(sorter->optimizer_steps, row->calls);
    if (part == ACTIVITY_ENGINE || part == ACTIVITY_NODE)
        add_node(sorter, row, part);
    else if (part == ACTIVITY_OPTIMIZER)
        groups->optimizer_ms += row_total_ms(row, groups->clock);
    else if (part == ACTIVITY_DATA)
        groups->data_ms += row_total_ms(row, groups->clock);
    else if (part == ACTIVITY_COMMUNICATION)
        groups->communication_ms += row_own_ms(row, groups->clock);
    else if (part == ACTIVITY_STEP)
        add_named(sorter, row);
    else if (part == ACTIVITY_OP)
        add_op(sorter, row);
}

static void size_group(const Sorter *sorter, Group *group)
{
    OpName outermost = op_name(group->row->name);
    Shapes shapes = shapes_parse(group->row->shapes);
    group->sizes = op_sizes(&outermost, &shapes);
    group->gradients = totals_gradients(&sorter->totals, &group->sizes.weight);
}

Groups groups_of(const Table *table)
{
    Groups groups = {0};
    Sorter sorter = {&groups, .totals = totals_of(table)};
    groups.clock = sorter.totals.clock;
    for (int i = 0; i < table->row_count; i++)
        add_row(&sorter, &table->rows[i]);
    for (int i = 0; !sorter.totals.kernels_only && i < table->row_count; i++) {
        const TableRow *row = &table->rows[i];
        if (row_is_backward_op(row) && !row_is_on_device(row))
            add_backward_op(&sorter, row);
        else if (op_activity(row->name) == ACTIVITY_NODE)
            count_node(&sorter, row);
    }
    for (int i = 0; i < groups.group_count; i++)
        size_group(&sorter, &groups.groups[i]);
    groups.steps = groups.steps ? groups.steps : fmax(sorter.optimizer_steps, 1);
    names_free(&sorter.keys);
    names_free(&sorter.families);
    totals_free(&sorter.totals);
    return groups;
}

double family_backward_ms(const RowFamily *family)
{
    return fmax(family->engine_ms, fmax(family->node_ms, family->op_ms));
}

void groups_free(Groups *groups)
{
    for (int i = 0; i < groups->group_count; i++) {
        free(groups->groups[i].key);
        free(groups->groups[i].levels);
    }
    for (int i = 0; i < groups->family_count; i++)
        free(groups->families[i].name);
    free(groups->groups);
    free(groups->families);
}
