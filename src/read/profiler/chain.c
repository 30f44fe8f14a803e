#include "read/profiler/chain.h"

#include "base/alloc.h"
#include "base/text.h"
#include "model/topological_sort.h"

#include <math.h>

static char *describe(const Profile *profile, const ProfileOp *op)
{
    const ModuleCall *module = op->module >= 0 ? &profile->modules[op->module] : NULL;
    if (module && module->whole)
        return text_copy(module->label);
    char *own = profile_describe_op(op);
    char *name = module ? text_format("%s: %s", module->label, own) : text_copy(own);
    free(own);
    return name;
}

static void add_pass(Pass *sum, const Pass *more)
{
    sum->ms += more->ms;
    sum->estimated |= more->estimated;
    sum->flops += more->flops;
}

static Pass backward_of(const Profile *profile, const ProfileOp *op)
{
    if (profile->has_backward)
        return op->backward;
    double ratio = usual_backward_ratio(op_name(op->name).kind);
    return (Pass){
        .ms = ratio * op->forward.ms, .estimated = true, .flops = NAN, .moved_bytes = NAN};
}

static void start_layer(const Profile *profile, const ProfileOp *op, Model *model)
{
    char *name = describe(profile, op);
    Layer *layer = model_add_layer(model, label_of("op%d", model->layer_count + 1).text, name);
    free(name);
    layer->op = op->no_op ? NULL : text_copy(op->name);
    layer->shapes = text_copy(op->shapes);
    layer->forward = op->forward;
    layer->backward = backward_of(profile, op);
    bool passes_on = op->no_op && model->layer_count > 1; /* so that a cut after it is not free */
    layer->output_bytes = passes_on ? layer[-1].output_bytes : op->output_bytes;
    layer->saved_bytes = op->saved_bytes;
    layer->parameter_bytes = op->parameter_bytes;
    if (model->layer_count > 1)
        model_add_edge(model, model->layer_count - 2, model->layer_count - 1);
}

/* What is known of the two. */
static double known_sum(double a, double b)
{
    return isnan(a) ? b : a + fmax(b, 0);
}

static void extend_layer(const Profile *profile, const ProfileOp *op, Layer *layer)
{
    Pass backward = backward_of(profile, op);
    add_pass(&layer->forward, &op->forward);
    add_pass(&layer->backward, &backward);
    layer->output_bytes = op->output_bytes;
    layer->saved_bytes = known_sum(layer->saved_bytes, op->saved_bytes);
    layer->parameter_bytes = known_sum(layer->parameter_bytes, op->parameter_bytes);
    text_replace(&layer->op, NULL); /* it is no one op now */
    text_replace(&layer->shapes, NULL);
}

static void add_ties(const Profile *profile, const int *layer_of, Model *model)
{
    int *ties = NEW(int, profile->op_count); /* by owner, from 1 */
    for (int i = 0; i < profile->op_count; i++) {
        int owner = profile->ops[i].owner;
        if (owner < 0)
            continue;
        if (!ties[owner]) {
            Tie *tie = model_add_tie(model, model->layers[layer_of[owner]].name,
                                     profile->ops[owner].parameter_bytes);
            APPEND(tie->layers, tie->layer_count, layer_of[owner]);
            ties[owner] = model->tie_count;
        }
        Tie *tie = &model->ties[ties[owner] - 1];
        if (tie->layers[0] == layer_of[i] || tie->layers[tie->layer_count - 1] == layer_of[i])
            continue;
        APPEND(tie->layers, tie->layer_count, layer_of[i]);
        Layer *layer = &model->layers[layer_of[i]];
        layer->parameter_bytes = known_sum(layer->parameter_bytes, tie->bytes);
    }
    free(ties);
}

static void add_layers(const Profile *profile, Model *model)
{
    int *layer_of = NEW(int, profile->op_count);
    for (int i = 0; i < profile->op_count; i++) {
        const ProfileOp *op = &profile->ops[i];
        if (i && op->module >= 0 && op->module == op[-1].module &&
            profile->modules[op->module].whole)
            extend_layer(profile, op, &model->layers[model->layer_count - 1]);
        else
            start_layer(profile, op, model);
        layer_of[i] = model->layer_count - 1;
        model->parameters = known_sum(model->parameters, op->parameters);
    }
    add_ties(profile, layer_of, model);
    free(layer_of);
}

static void warn_of_sizes(const Profile *profile, Model *model)
{
    int guesses = 0;
    bool has_shapes = false;
    for (int i = 0; i < profile->op_count; i++) {
        guesses += profile->ops[i].output_guessed;
        has_shapes |= profile->ops[i].shapes != NULL;
    }
    if (!has_shapes)
        strings_add(&model->warnings,
                    "the profile has no shapes, which sizes come from; use record_shapes=True%s",
                    profile->ordered ? "" : " and group_by_input_shape=True");
    if (!guesses)
        return;
    strings_add(&model->warnings,
                "a table has no strides, so the output of %d group%s of "
                "convolutions is taken as the largest that fits; profile_memory=True tells",
                guesses, text_plural(guesses));
    for (int i = 0; i < model->layer_count; i++) /* a sum with guesses would pass for a fact */
        model->layers[i].forward.flops = NAN;
}

static bool make_chain(const Profile *profile, Reading *reading, Error *error)
{
    Model *model = reading->model;
    add_layers(profile, model);
    model->device = text_copy(profile->device);
    model->batch_size = profile->batch_size;
    model->element_bytes = profile->element_bytes;
    for (int i = 0; i < profile->detail_count; i++)
        model_add_detail(model, profile->details[i].key, profile->details[i].value);
    strings_add_all(&model->warnings, &profile->warnings);
    warn_of_sizes(profile, model);
    if (!profile->has_backward)
        strings_add(&model->warnings,
                    "the profile is forward-only: backward is estimated, as twice "
                    "forward for products and convolutions and once for the rest");
    strings_add(&model->warnings, "%s; to time a graph instead, use GRAPH --profile FILE",
                profile->ordered
                    ? "a trace has no data flow, so cuts leave out what skip connections send"
                    : "the order is approximate: a table merges the layers of one op and shape");
    return model_finish(model, reading->name, error);
}

bool profile_read_chain(ProfileReader *read, Reading *reading, Error *error)
{
    Profile profile = {0};
    bool ok = read(reading, &profile, error) && make_chain(&profile, reading, error);
    profile_free(&profile);
    return ok;
}
