#include "read/torchviz/search.h"

#include "base/alloc.h"
#include "read/torchviz/propagation.h"
#include "read/torchviz/strides.h"

#include <math.h>

enum {
    USUAL_POSITIONS = 128,
    MOST_HALVINGS = 6,
    LARGEST_SIDE = 1 << 16,
    MOST_OPS_SEARCHED = 20000
};

static const double USUAL_SIDES[] = {224, 32, 28, 64, 128, 256, 299, 84};

typedef struct {
    bool has_sequences, has_images, has_tokens;
    double vocabulary;
    TensorShape first; /* the first shape of data that the file has, in the graph's order */
    TensorShape last;
} Evidence;

static Evidence evidence_of(const Graph *graph)
{
    Evidence evidence = {0};
    for (int i = 0; i < graph->leaf_count && !evidence.first.known; i++)
        if (graph->leaves[i].is_input)
            evidence.first = graph->leaves[i].shape;
    for (int i = 0; i < graph->op_count; i++) {
        const GradNode *op = &graph->ops[i];
        evidence.has_images |= op->kind == KIND_CONVOLUTION;
        evidence.has_sequences |= op->kind == KIND_ATTENTION || op->kind == KIND_RECURRENT ||
                                  op->kind == KIND_BATCHED_MATMUL;
        evidence.has_sequences |=
            evidence.has_tokens &&
            (op->kind == KIND_CONVOLUTION || op->kind == KIND_SELECT || op->kind == KIND_REDUCE);
        if (op->kind == KIND_EMBEDDING) {
            evidence.has_tokens = true;
            evidence.vocabulary = fmax(evidence.vocabulary, shape_dim(&op->kernel, 0));
        }
        TensorShape data = op->data < 0 && !op->of_weights ? op_stated_data(op) : (TensorShape){0};
        if (!evidence.first.known && !op->of_weights)
            evidence.first = data.rank >= 3         ? data
                             : op->stated.rank >= 2 ? op->stated
                                                    : evidence.first;
        if (op->stated.rank >= 2)
            evidence.last = op->stated;
    }
    return evidence;
}

/* The batch and the positions, as far as the file's own shapes show them. */
static void suppose_from_file(Inference *inference, const Evidence *evidence)
{
    TensorShape clue = evidence->first, swapped = shape_swapped(evidence->last, 0, 1);
    /* An output that is drawn both ways round does not say which is the batch. */
    if (clue.rank == 3 && shape_equal(&clue, &swapped) && clue.dims[0] > clue.dims[1])
        clue = evidence->last;
    bool is_flattened =
        clue.rank == 2 &&
        (clue.dims[1] == evidence->vocabulary ||
         (evidence->has_sequences && !evidence->has_images && inference->graph->has_inner_shapes));
    if (is_flattened) {
        bool whole = evidence->last.rank == 3 &&
                     shape_dim(&evidence->last, 0) * evidence->last.dims[1] == clue.dims[0];
        clue = whole ? evidence->last : shape_inserted(clue, 0, 1);
    }
    inference->batch = fmax(shape_dim(&clue, 0), 1);
    if (clue.rank == 3 && (evidence->has_tokens || !evidence->has_images))
        inference->positions = clue.dims[1];
    else if (evidence->has_sequences || (evidence->has_tokens && !clue.known))
        inference->positions = USUAL_POSITIONS;
}

static void suppose_from_user(Inference *inference, const Evidence *evidence,
                              const TensorShape *given, int batch)
{
    TensorShape shape = *given;
    /* torchsummary's habit of leaving the batch out. */
    for (int i = 0; i < inference->graph->op_count && shape.known; i++) {
        const GradNode *op = &inference->graph->ops[i];
        if (op->kind != KIND_CONVOLUTION)
            continue;
        if (op->kernel.rank == shape.rank + 1 && op_wants_channels(op) == shape.dims[0])
            shape = shape_inserted(shape, 0, batch ? batch : inference->batch);
        break;
    }
    inference->given = shape;
    if (shape.known || batch)
        inference->batch = shape.known ? shape.dims[0] : batch;
    if (shape.rank == 2 && evidence->has_tokens)
        inference->positions = shape.dims[1];
    if (shape.rank == 3 && !evidence->has_images)
        inference->positions = shape.dims[1];
}

/* The drawn outputs are of another batch or length than the user asks for. */
static void forget_outputs(Graph *graph)
{
    for (int i = 0; i < graph->op_count; i++)
        graph->ops[i].stated = (TensorShape){0};
}

typedef struct {
    double side;
    int halvings;
    bool unpadded;
} Try;

static Inference run_try(const Inference *start, Try try)
{
    Inference inference = *start;
    inference.side = try.side;
    inference.unpadded = try.unpadded;
    strides_guess(inference.graph, try.halvings, try.side);
    inference_run(&inference);
    return inference;
}

/* Sizes grow with the side, so the first misfit says which way to go. */
static bool bisect_side(const Inference *start, Try *try)
{
    for (double least = 1, most = LARGEST_SIDE; least <= most;) {
        try->side = floor((least + most) / 2);
        Inference inference = run_try(start, *try);
        if (!inference.misfits)
            return true;
        if (inference.first_ratio > 1)
            least = try->side + 1;
        else
            most = try->side - 1;
    }
    return false;
}

/* The first try that fits the graph, likely ones first; else the likeliest. */
static Inference best_try(const Inference *start, double known_side)
{
    Try usual = {known_side ? known_side : USUAL_SIDES[0]};
    Inference first = run_try(start, usual);
    bool side_is_open = !known_side && first.side_was_used;
    if (!first.misfits || start->graph->op_count > MOST_OPS_SEARCHED)
        return first;
    int sides = side_is_open ? COUNT_OF(USUAL_SIDES) : 1;
    int paddings = first.guesses[GUESS_WINDOW] ? 2 : 1;
    for (int halvings = 0; halvings <= (paddings > 1 ? MOST_HALVINGS : 0); halvings++)
        for (int i = 0; i < sides * paddings; i++) {
            Try try = {side_is_open ? USUAL_SIDES[i / paddings] : usual.side, halvings,
                       i % paddings};
            Inference inference = run_try(start, try);
            if (!inference.misfits)
                return inference;
        }
    for (int i = 0; side_is_open && i < paddings; i++) {
        Try try = {.unpadded = i};
        if (bisect_side(start, &try))
            return run_try(start, try);
    }
    return run_try(start, usual);
}

/* Of the input image, or 0. Segmentation networks end by resizing to it. */
static double evident_side(const Inference *start)
{
    const Graph *graph = start->graph;
    if (start->given.rank >= 3)
        return shape_dim(&start->given, -1);
    for (int i = 0; i < graph->leaf_count; i++)
        if (graph->leaves[i].is_input && graph->leaves[i].shape.rank >= 3)
            return shape_dim(&graph->leaves[i].shape, -1);
    const GradNode *last = &graph->ops[graph->op_count - 1];
    bool resizes = last->kind == KIND_UPSAMPLE && last->stated.rank >= 3;
    return resizes && !graph->has_inner_shapes ? shape_dim(&last->stated, -1) : 0;
}

Inference inference_search(Graph *graph, const TensorShape *given, int batch)
{
    Evidence evidence = evidence_of(graph);
    Inference file = {graph, .of_pixels = evidence.has_images && !evidence.has_tokens};
    suppose_from_file(&file, &evidence);
    Inference start = file;
    suppose_from_user(&start, &evidence, given, batch);
    bool differs = start.batch != file.batch ||
                   (evidence.first.rank == 3 && start.positions != file.positions);
    if (differs && graph->has_inner_shapes && evidence.first.known)
        start = file;
    else if (differs)
        forget_outputs(graph);
    return best_try(&start, evident_side(&start));
}
