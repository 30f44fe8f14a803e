/* Reads the DOT that torchviz makes of an autograd graph, and says what it had to assume. */
#include "base/alloc.h"
#include "base/dot_scan.h"
#include "base/text.h"
#include "model/topological_sort.h"
#include "read/reader.h"
#include "read/torchviz/layers.h"
#include "read/torchviz/propagation.h"
#include "read/torchviz/roles.h"
#include "read/torchviz/search.h"

#include <string.h>

#define DRAW_AGAIN "make_dot(..., show_attrs=True, show_saved=True)"

/* Beyond these a file is damaged, and sums would lose their meaning. */
static const double MOST_FLOPS = 1e27, MOST_BYTES = 1e21, LARGEST_BATCH = 1 << 24;

static bool recognises(const char *text)
{
    const char *start = dot_find(text);
    return start && (strstr(start, "Backward") || strstr(start, "AccumulateGrad") ||
                     strstr(start, "darkolivegreen1") ||
                     (strstr(start, "lightblue") && strstr(start, "ranksep")));
}

static TensorShape given_shape(const Settings *settings)
{
    Counts counts = counts_of(settings->input_shape);
    TensorShape shape = {.known = counts.count > 0};
    for (int i = 0; i < counts.count; i++)
        shape = shape_inserted(shape, -1, counts.items[i]);
    free(counts.items);
    return shape;
}

static void warn_of_input(const Inference *inference, const Settings *settings, Strings *warnings)
{
    Buffer shape = {0};
    shape_write(&shape, &inference->first_guessed_input, ",");
    if (settings->input_shape && !inference->given_was_used)
        strings_add(warnings, "--input-shape %s %s", settings->input_shape,
                    inference->guesses[GUESS_INPUT]
                        ? "does not fit the first layer that is drawn, which may follow frozen ones"
                        : "is ignored, since the file has other shapes; --microbatch-size "
                          "changes the batch");
    if (inference->guesses[GUESS_INPUT])
        strings_add(warnings,
                    "the input shape is not in the file and is assumed to be %s; give "
                    "--input-shape, or use " DRAW_AGAIN,
                    buffer_text(&shape));
    buffer_free(&shape);
}

static void warn_of_guesses(const Inference *inference, Strings *warnings)
{
    static const char *const assumptions[GUESS_COUNT] = {
        [GUESS_WINDOW] = "strides, padding and pool sizes are assumed",
        [GUESS_FROZEN] = "frozen weights are missing, so sizes and work are assumed",
        [GUESS_HEADS] = "products of activations are assumed to be attention with heads 64 wide",
        [GUESS_PART] = "the sizes of slices, reductions and joins are assumed"};
    for (int kind = GUESS_WINDOW; kind < GUESS_COUNT; kind++)
        if (inference->guesses[kind])
            strings_add(warnings, "%s in %d layer%s; " DRAW_AGAIN " records them",
                        assumptions[kind], inference->guesses[kind],
                        text_plural(inference->guesses[kind]));
}

static void warn_of_operators(const Graph *graph, Strings *warnings)
{
    enum { SHOWN = 6 };
    Names seen = {0};
    Strings names = {0};
    int frozen = 0;
    for (int i = 0; i < graph->op_count; i++) {
        const GradNode *op = &graph->ops[i];
        frozen += op->factor < 0 && (op->kind == KIND_CONVOLUTION || op->kind == KIND_MATMUL);
        if (op->is->kind == KIND_UNKNOWN && names_add(&seen, op->name, i) == i &&
            names.count < SHOWN)
            strings_add(&names, "%.60s", op->name);
    }
    char *list = strings_join(&names, ", ");
    if (names.count)
        strings_add(warnings,
                    "unknown operators are costed by their operands alone: %s%s; --profile gives "
                    "measured times",
                    list, seen.count > SHOWN ? " and others" : "");
    if (frozen)
        strings_add(warnings,
                    "the frozen weights of %d layer%s are left out of parameters and memory; "
                    "model.requires_grad_() before make_dot() includes them",
                    frozen, text_plural(frozen));
    free(list);
    strings_free(&names);
    names_free(&seen);
}

static void warn(const Inference *inference, const Reading *reading)
{
    Model *model = reading->model;
    if (!reading->settings->profile)
        strings_add(&model->warnings, "a torchviz graph has no times: they are estimated from "
                                      "shapes and the GPU's rates; --profile gives measured ones");
    warn_of_input(inference, reading->settings, &model->warnings);
    warn_of_guesses(inference, &model->warnings);
    warn_of_operators(inference->graph, &model->warnings);
    if (inference->misfits)
        strings_add(&model->warnings,
                    "the inferred sizes disagree with the file in %d place%s, first at %.80s, so "
                    "those before may be wrong; check --input-shape, or use " DRAW_AGAIN,
                    inference->misfits, text_plural(inference->misfits),
                    model->layers[inference->first_misfit - inference->graph->ops].name);
}

static bool check_sizes(const Reading *reading, Error *error)
{
    for (int i = 0; i < reading->model->layer_count; i++) {
        const Layer *layer = &reading->model->layers[i];
        double bytes = layer->output_bytes + layer->parameter_bytes + layer->saved_bytes +
                       layer->backward.moved_bytes + layer->forward.moved_bytes;
        if (layer->forward.flops > MOST_FLOPS || !(bytes <= MOST_BYTES))
            return fail(error, "%s:%d: the tensors of %.60s are impossibly large", reading->name,
                        layer->line, layer->name);
    }
    return true;
}

static bool build_model(Graph *graph, Reading *reading, Error *error)
{
    if (!graph->op_count)
        return fail(error,
                    "%s: the graph has no operations; call make_dot() on an output that needs a "
                    "gradient, not one that is detached or made under no_grad()",
                    reading->name);
    TensorShape given = given_shape(reading->settings);
    roles_assign(graph, &given);
    propagation_run(graph);
    Inference inference = inference_search(graph, &given, reading->settings->profile_batch);
    layers_add(&inference, reading->model);
    reading->model->batch_size = inference.batch <= LARGEST_BATCH ? (int)inference.batch : 0;
    warn(&inference, reading);
    return check_sizes(reading, error) && model_finish(reading->model, reading->name, error);
}

static bool read_torchviz(Reading *reading, Error *error)
{
    const char *start = dot_find(reading->text), *end;
    DotGraph dot;
    Graph graph;
    if (!dot_parse(reading->name, reading->text, start, &end, &dot, error))
        return false;
    reading_keep_only(reading, start, end);
    bool ok =
        graph_build(&dot, reading->name, &graph, error) && build_model(&graph, reading, error);
    graph_free(&graph);
    dot_free(&dot);
    return ok;
}

const Reader torchviz_reader = {.name = "torchviz",
                                .description = "torchviz DOT",
                                .recognises = recognises,
                                .read = read_torchviz,
                                .traits = INFERS_SHAPES};
