#include "read/profiler/trace_ops.h"

#include "base/alloc.h"
#include "base/text.h"

#include <math.h>

/* A view or a copy that takes this share of a step is a layer like any other. */
static const double NOTABLE_SHARE = 0.01;
enum { MOST_SOUGHT = 8 };

/* One forward call of the typical step. */
typedef struct {
    const TraceEvent *event;
    int module;
    double forward_us, backward_us; /* over all steps */
    const TraceEvent *gradient;     /* the first node to run, whose input is like the op's output */
    const Call *costliest;          /* of its nodes */
    double parameters, parameter_bytes; /* for which gradients were stored */
    int index;                          /* of the profile's op that it is, or is counted with */
    bool stands;                        /* as an op of the profile */
} Site;

typedef struct {
    const Trace *trace;
    const Calls *calls;
    const Steps *steps;
    Site *sites;
    int count;
    bool has_gradients;
} ProfileBuilder;

static const char *text_of(const ProfileBuilder *builder, int text)
{
    return text < 0 ? NULL : builder->trace->texts.all.items[text];
}

static TensorShape first_shape(const ProfileBuilder *builder, const TraceEvent *event)
{
    return shapes_parse(text_of(builder, event->shapes)).of[0];
}

static double element_bytes(const TraceEvent *event)
{
    return event->element_bytes ? event->element_bytes : ASSUMED_ELEMENT_BYTES;
}

static void note_node(ProfileBuilder *builder, Site *site, const Call *call)
{
    const TraceEvent *node = &builder->trace->events[call->event];
    if (op_accumulates(text_of(builder, node->name))) {
        TensorShape shape = first_shape(builder, node);
        site->parameters += fmax(shape_size(&shape), 0);
        site->parameter_bytes += fmax(shape_size(&shape), 0) * element_bytes(node);
        builder->has_gradients |= shape.rank > 0;
        return;
    }
    site->gradient = site->gradient ? site->gradient : node;
    if (!site->costliest || call->us > site->costliest->us)
        site->costliest = call;
}

static void gather(ProfileBuilder *builder)
{
    const Steps *steps = builder->steps;
    const Call *calls = builder->calls->calls;
    for (int i = 0; i < builder->count; i++)
        builder->sites[i] = (Site){&builder->trace->events[calls[steps->ops[i]].event],
                                   calls[steps->ops[i]].module};
    for (int i = 0; i < builder->calls->call_count; i++) {
        int owner = calls[i].owner, op = steps->op_of[owner >= 0 ? owner : i];
        if (op < 0)
            continue;
        Site *site = &builder->sites[op];
        if (owner >= 0)
            site->backward_us += calls[i].us;
        else
            site->forward_us += calls[i].us;
        if (calls[i].kind == CALL_BACKWARD && steps->ops[op] == owner)
            note_node(builder, site, &calls[i]);
    }
}

/* A module with no other within is one layer, unless it is the whole model. */
static bool is_whole(const ProfileBuilder *builder, int module)
{
    const Module *modules = builder->calls->modules;
    return module >= 0 && !modules[module].has_children && modules[module].parent >= 0;
}

static bool is_notable(const ProfileBuilder *builder, const Site *site, double step_us)
{
    double us = site->forward_us + site->backward_us;
    OpName op = op_name(text_of(builder, site->event->name));
    if ((us > NOTABLE_SHARE * step_us && !op_is(&op, "oneslike")) || op.kind > NAME_HELPER)
        return true;
    bool on_scalars =
        site->event->shapes >= 0 && !first_shape(builder, site->event).rank && !site->gradient;
    return us > 0 && op.kind != NAME_HELPER && !site->event->integral && !on_scalars;
}

static void choose_standing(ProfileBuilder *builder)
{
    double step_us = 0;
    for (int i = 0; i < builder->count; i++)
        step_us += builder->sites[i].forward_us + builder->sites[i].backward_us;
    int last = -1;
    for (int i = 0; i < builder->count; i++) {
        Site *site = &builder->sites[i];
        bool ends = i + 1 == builder->count;
        bool module_lacks_one = is_whole(builder, site->module) &&
                                (ends || site[1].module != site->module) &&
                                (last < 0 || builder->sites[last].module != site->module);
        site->stands = module_lacks_one || (ends && last < 0) || is_notable(builder, site, step_us);
        last = site->stands ? i : last;
    }
}

/* An op that does not stand joins the next that does, if that is in its module; else the last. */
static void assign(ProfileBuilder *builder)
{
    Site *sites = builder->sites;
    int standing = 0;
    for (int i = 0, next = 0, last = -1; i < builder->count; i++) {
        while (next < builder->count && (next < i || !sites[next].stands))
            next++;
        bool joins_last =
            next == builder->count || (sites[next].module != sites[i].module && last >= 0 &&
                                       sites[last].module == sites[i].module);
        sites[i].index = standing - joins_last;
        standing += sites[i].stands;
        last = sites[i].stands ? i : last;
    }
}

/* Outputs are not recorded. A gradient has the same shape; failing that, the next op's input. */
static double output_elements(const ProfileBuilder *builder, const Site *site, const OpName *op,
                              const OpSizes *sizes)
{
    TensorShape gradient = site->gradient ? first_shape(builder, site->gradient) : (TensorShape){0};
    if (!isnan(sizes->output) || (gradient.rank && !op_is(op, "split chunk unbind")))
        return isnan(sizes->output) ? shape_size(&gradient) : sizes->output;
    const Site *end = builder->sites + MIN(builder->count, site - builder->sites + MOST_SOUGHT);
    for (const Site *next = site + 1; next < end; next++) {
        TensorShape input = first_shape(builder, next->event);
        if (op->kind == NAME_CONV ? op_could_give(sizes, &input) : input.rank > 0)
            return shape_size(&input);
    }
    return NAN;
}

static void add_op(const ProfileBuilder *builder, const Site *site, Profile *profile)
{
    const TraceEvent *event = site->event;
    ProfileOp *op =
        profile_add_op(profile, text_of(builder, event->name), text_of(builder, event->shapes));
    if (site->costliest)
        op->node = text_copy(text_of(builder, builder->trace->events[site->costliest->event].name));
    if (!op->shapes)
        return;
    OpName known = op_name(op->name);
    Shapes shapes = shapes_parse(op->shapes);
    OpSizes sizes = op_sizes(&known, &shapes);
    double output = output_elements(builder, site, &known, &sizes);
    bool typed_gradient = site->gradient && site->gradient->element_bytes; /* autocast shows here */
    op->output_bytes = output * element_bytes(typed_gradient ? site->gradient : event);
    op->saved_bytes = op_reuses_tensor(op->name) ? 0 : op->output_bytes;
    op->forward.flops = fmax(op_flops(&known, &sizes, output), sizes.weight.rank ? NAN : 0);
    op->parameters = sizes.parameters;
    op->parameter_bytes = sizes.parameters * element_bytes(event);
}

/* Stored gradients tell the parameters exactly; the operands' shapes serve where there are none. */
static void add_times_and_gradients(const ProfileBuilder *builder, Profile *profile, bool *trained)
{
    for (int i = 0; i < builder->count; i++) {
        const Site *site = &builder->sites[i];
        ProfileOp *op = &profile->ops[site->index];
        op->forward.ms += site->forward_us / 1000 / builder->steps->count;
        op->backward.ms += site->backward_us / 1000 / builder->steps->count;
        profile->has_backward |= site->backward_us > 0;
        if (site->parameters <= 0)
            continue;
        op->parameters = site->parameters + (trained[site->index] ? op->parameters : 0);
        op->parameter_bytes =
            site->parameter_bytes + (trained[site->index] ? op->parameter_bytes : 0);
        trained[site->index] = true;
    }
}

/* What two uses of one weight have in common: their module or, for a head, the embedding's shape.
 */
static char *tie_key(const Profile *profile, const ProfileOp *op, bool by_module)
{
    if (by_module && op->module >= 0 && profile->modules[op->module].whole)
        return text_format("%s %s", profile->modules[op->module].label, op->name);
    OpName known = op_name(op->name);
    Shapes shapes = shapes_parse(op->shapes);
    OpSizes sizes = op_sizes(&known, &shapes);
    bool fits = !by_module && (known.kind == NAME_EMBEDDING || known.kind == NAME_LINEAR);
    return fits ? text_format("%s", shape_label(&sizes.weight).text) : NULL;
}

/* A shared weight has its gradient stored once, after the first op that used it. */
static void find_ties(const ProfileBuilder *builder, Profile *profile, const bool *trained,
                      bool by_module)
{
    Strings keys = {0};
    Names owners = {0};
    for (int i = 0; i < profile->op_count && (by_module || builder->has_gradients); i++) {
        ProfileOp *op = &profile->ops[i];
        char *key = op->parameters > 0 ? tie_key(profile, op, by_module) : NULL;
        if (!key)
            continue;
        APPEND(keys.items, keys.count, key);
        int owner = names_find(&owners, key);
        if (owner >= 0 && !trained[i] && (by_module || op->node) &&
            op->parameters >= profile->ops[owner].parameters) {
            op->owner = owner;
            op->parameters -= profile->ops[owner].parameters;
            op->parameter_bytes =
                fmax(op->parameter_bytes - profile->ops[owner].parameter_bytes, 0);
        } else if (by_module || (trained[i] && op_name(op->name).kind == NAME_EMBEDDING)) {
            names_add(&owners, key, i);
        }
    }
    names_free(&owners);
    strings_free(&keys);
}

/* Adds the modules around the ops that stand. In the trace's list, parents come first. */
static void add_modules(const ProfileBuilder *builder, Profile *profile)
{
    const Calls *calls = builder->calls;
    ModuleCall *found = NEW(ModuleCall, calls->module_count);
    for (int i = builder->count - 1; i >= 0; i--) {
        const Site *site = &builder->sites[i];
        if (site->stands && site->module >= 0)
            found[site->module] =
                (ModuleCall){NULL, site->index, MAX(found[site->module].end, site->index + 1)};
    }
    for (int i = calls->module_count - 1; i >= 0; i--) {
        ModuleCall *parent = calls->modules[i].parent < 0 ? NULL : &found[calls->modules[i].parent];
        if (parent && found[i].end)
            *parent = (ModuleCall){
                NULL, parent->end ? MIN(parent->first, found[i].first) : found[i].first,
                MAX(parent->end, found[i].end)};
    }
    int *index = NEW(int, calls->module_count);
    for (int i = 0; i < calls->module_count; i++) {
        if (!found[i].end)
            continue;
        const char *name = text_of(builder, builder->trace->events[calls->modules[i].event].name);
        found[i].label = text_copy(op_module_label(name));
        found[i].whole = is_whole(builder, i);
        index[i] = profile->module_count;
        APPEND(profile->modules, profile->module_count, found[i]);
    }
    for (int i = 0; i < builder->count; i++)
        if (builder->sites[i].stands && builder->sites[i].module >= 0)
            profile->ops[builder->sites[i].index].module = index[builder->sites[i].module];
    free(index);
    free(found);
}

void trace_add_ops(const Trace *trace, const Calls *calls, const Steps *steps, Profile *profile)
{
    ProfileBuilder builder = {.trace = trace,
                              .calls = calls,
                              .steps = steps,
                              .sites = NEW(Site, steps->op_count),
                              .count = steps->op_count};
    gather(&builder);
    choose_standing(&builder);
    assign(&builder);
    bool typed = false, shaped = false;
    for (int i = 0; i < builder.count; i++) {
        if (builder.sites[i].stands)
            add_op(&builder, &builder.sites[i], profile);
        typed |= builder.sites[i].event->element_bytes > 0;
        shaped |= builder.sites[i].event->shapes >= 0;
    }
    profile->element_bytes = shaped && !typed ? ASSUMED_ELEMENT_BYTES : 0;
    bool *trained = NEW(bool, profile->op_count);
    add_times_and_gradients(&builder, profile, trained);
    add_modules(&builder, profile);
    find_ties(&builder, profile, trained, true);
    find_ties(&builder, profile, trained, false);
    free(trained);
    free(builder.sites);
}
