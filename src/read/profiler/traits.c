#include "read/profiler/traits.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

/* Sizes that people write down are rounded, and their MB may be MiB. */
static const double BYTES_SLACK = 0.06;

/* A global average pool runs as a mean, and a graph may show either. */
static int family_of(Texts *families, const OpName *op)
{
    return texts_add(families, op_is(op, "mean") ? "avgpool" : op->family.text);
}

int families_add_class(Texts *families, const char *label)
{
    OpName op = op_name(label);
    return family_of(families, &op);
}

static Traits traits_of_shapes(const OpName *op, const char *text, Texts *families)
{
    Shapes shapes = shapes_parse(text);
    OpSizes sizes = op_sizes(op, &shapes);
    int family = family_of(families, op);
    double input = shape_size(&sizes.input);
    if (op->kind == NAME_PLAIN)
        input = fmax(input, shape_size(&shapes.of[1]));
    return (Traits){.kind = op->kind,
                    .family = family,
                    .alias = family,
                    .weights = sizes.weights,
                    .from_bytes = false,
                    .fan_in = sizes.fan_in,
                    .fan_out = sizes.fan_out,
                    .input = input};
}

Traits *traits_of_ops(const Profile *profile, Texts *families)
{
    Traits *all = NEW(Traits, profile->op_count);
    for (int i = 0; i < profile->op_count; i++) {
        const ProfileOp *op = &profile->ops[i];
        OpName known = op_name(op->no_op ? "" : op->name);
        all[i] = traits_of_shapes(&known, op->shapes, families);

        if (known.kind == NAME_LINEAR && !op->shapes && !profile->ordered)
            all[i].weights = NAN; /* one row for every product */
        if (op->node)
            all[i].alias = families_add_class(families, op->node);
        else if (op_is(&known, "dropout")) /* as on a CPU */
            all[i].alias = families_add_class(families, "mul");
    }
    return all;
}

/* The nth argument of Conv2d(3, 64, ...) or Linear(in_features=512, out_features=10), or NAN. */
static double argument(const char *description, int index)
{
    const char *at = strchr(description, '(');
    for (int i = 0; at && i < index; i++)
        at = strchr(at + 1, ',');
    if (!at)
        return NAN;
    at += 1 + strspn(at + 1, " _abcdefghijklmnopqrstuvwxyz=");
    return isdigit((unsigned char)*at) ? strtod(at, NULL) : NAN;
}

static void read_description(const Layer *layer, double element_bytes, Traits *traits)
{
    if (traits->kind < NAME_CONV || traits->kind > NAME_NORM || traits->weights > 0)
        return;
    if (layer->parameter_bytes > 0) {
        traits->weights = round(layer->parameter_bytes / element_bytes);
        traits->from_bytes = true;
    }
    const char *groups = strstr(layer->name, "groups=");
    if (traits->kind == NAME_NORM || op_name(layer->name).kind != traits->kind)
        return;
    traits->fan_in = argument(layer->name, 0);
    traits->fan_out = argument(layer->name, 1);
    if (groups) /* which of the two a group divides depends on the kind of convolution */
        traits->fan_in = traits->fan_out = NAN;
}

static double element_bytes_of(const Model *graph)
{
    double bytes = 0;
    for (int i = 0; i < graph->layer_count; i++)
        bytes += fmax(graph->layers[i].parameter_bytes, 0);
    for (int i = 0; i < graph->tie_count; i++)
        bytes -= graph->ties[i].bytes * (graph->ties[i].layer_count - 1);
    double each = graph->element_bytes ? graph->element_bytes : round(bytes / graph->parameters);
    return each >= 1 && each <= 8 ? each : ASSUMED_ELEMENT_BYTES;
}

static double input_bytes(const Model *graph, int layer)
{
    double most = NAN;
    for (int i = graph->producers.first[layer]; i < graph->producers.first[layer + 1]; i++)
        most = fmax(most, graph->layers[graph->producers.layers[i]].output_bytes);
    return most;
}

Traits *traits_of_layers(const Model *graph, Texts *families)
{
    Traits *all = NEW(Traits, graph->layer_count);
    double element_bytes = element_bytes_of(graph);
    for (int i = 0; i < graph->layer_count; i++) {
        const Layer *layer = &graph->layers[i];
        OpName known = op_name(layer->op ? layer->op : layer->name);
        all[i] = traits_of_shapes(&known, layer->shapes, families);
        all[i].input = input_bytes(graph, i) / element_bytes;
        read_description(layer, element_bytes, &all[i]);
    }
    return all;
}

static bool may_equal(double a, double b)
{
    return isnan(a) || isnan(b) || a == b;
}

bool traits_agree(const Traits *layer, const Traits *op)
{
    if (layer->kind == NAME_NORM && layer->from_bytes &&
        op->weights > 0) /* a scale, and perhaps a shift */
        return layer->weights > 0.9 * op->weights && layer->weights < 2.1 * op->weights;
    if (isnan(layer->weights) || isnan(op->weights))
        return layer->kind != NAME_LINEAR || op->weights != 0 || isnan(layer->weights);
    double slack = layer->from_bytes ? BYTES_SLACK * op->weights : 0;
    double most = op->weights + (layer->from_bytes ? op->fan_out : 0) + slack; /* with a bias */
    return layer->weights >= op->weights - slack && layer->weights <= most &&
           may_equal(layer->fan_in, op->fan_in) && may_equal(layer->fan_out, op->fan_out);
}

bool traits_is_landmark(const Traits *traits)
{
    return traits->kind >= NAME_CONV && traits->kind <= NAME_EMBEDDING && traits->weights != 0;
}
