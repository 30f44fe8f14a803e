#include "parts/stacks.h"

#include "base/alloc.h"
#include "base/text.h"
#include "parts/builder.h"

#include <math.h>

const char *const stack_names[] = {"text", "encoder", "vision", "audio", "resampler"};

StackId stack_called(const char *name)
{
    StackId id = 0;
    while (id < STACK_COUNT && !text_equal(stack_names[id], name))
        id++;
    return id;
}

/* The images or clips of a sample. */
static double tower_inputs(Sequence sequence, const Workload *work)
{
    double tokens = isnan(work->image_tokens) ? sequence.tower_tokens : work->image_tokens;
    if (!sequence.beside_text)
        tokens = MIN(tokens, work->context + work->seq_len);
    return tokens / MAX(1, sequence.tower_tokens);
}

static bool is_idle(Sequence sequence, const Workload *work)
{
    if (sequence.stack == STACK_TEXT)
        return false;
    return work->phase == PHASE_DECODE ||
           (stack_is_tower(sequence.stack) && tower_inputs(sequence, work) == 0);
}

/* Cross-attention finds the length of its source in image_tokens. */
static Workload answer_workload(Workload work)
{
    bool decodes = work.phase == PHASE_DECODE;
    double answered = decodes ? (work.output_len - 1) / 2 : 0;
    work.image_tokens = decodes ? work.context - answered : work.seq_len;
    work.context = answered + decodes;
    work.seq_len = 1;
    return work;
}

/* Less than one image is one smaller image. The GPUs of cp take different images, and what narrows
 * or adapts the blocks' products leaves a tower's alone. */
static Workload workload_for(const Model *model, Sequence sequence, const Workload *whole)
{
    Workload work = *whole;
    if (!(model->traits & HAS_TOWERS))
        work.image_tokens = NAN;
    if (sequence.stack == STACK_TEXT)
        return sequence.answers && work.phase != PHASE_TRAIN ? answer_workload(work) : work;
    work.context = 0;
    work.seq_len = sequence.length ? sequence.length : whole->seq_len;
    if (!stack_is_tower(sequence.stack))
        return work;
    double inputs = tower_inputs(sequence, whole);
    work.samples *= MAX(1, inputs) / whole->mesh.cp;
    work.seq_len = MAX(1, round(work.seq_len * MIN(1, inputs)));
    work.mesh.cp = 1;
    work.matmul = work.dtype;
    work.lora_rank = 0;
    work.image_tokens = NAN;
    return work;
}

static void add_carried(const PartList *parts, const OpBuilder *build)
{
    const Workload *work = build->work;
    double source = work->phase == PHASE_DECODE ? 0 : parts->carried_elements;
    if (source > 0 && !isnan(work->image_tokens))
        source *=
            work->image_tokens / fmax(1, parts_model_dimension(build->model, "source_length"));
    double own_share = build->own_tokens / (work->samples * work->seq_len);
    double bytes = (build->own_tokens * parts->carried_width + work->samples * source * own_share) *
                   build->element;
    build->ops->output_bytes += bytes;
    build->ops->input_bytes += parts->outside_blocks ? 0 : bytes;
}

/* What follows from the list that an operator's part is in. */
static void place_op(const PartList *parts, const Part *part, const Workload *work, Op *op)
{
    if (parts->outside_blocks && part->type->recomputed)
        op->in_block = false;
    if (stack_is_tower(parts->sequence.stack))
        op->weight.use = USE_OTHER;
    double answer = 1 + work->output_len;
    if (parts->sequence.answers && !(op->cache.window > 0 && op->cache.window < answer))
        op->cache.window = answer;
}

void stack_emit(const Model *model, int layer, const PartList *parts, int slot,
                const Workload *workload, Ops *ops)
{
    Workload work = workload_for(model, parts->sequence, workload);
    int start = ops->count;
    for (int i = 0; i < parts->count; i++) {
        const Part *part = &parts->items[i];
        OpBuilder build =
            builder_start(model, layer, part, slot == OWN_SLOTS ? i : slot, &work, ops);
        int first = ops->count;
        part->type->emit(&build, part->dimensions);
        for (int o = first; o < ops->count; o++)
            place_op(parts, part, &work, &ops->items[o]);
        if (i == parts->count - 1 && (parts->carried_width || parts->carried_elements))
            add_carried(parts, &build);
    }
    if (is_idle(parts->sequence, workload)) {
        ops_make_idle(ops, start);
        ops->output_bytes = 0;
    }
}

/* A tower's dimensions are pairs: a list of parts, and how many of its layers have that. */
enum { LIST, REPEATS, PAIR };

bool tower_add(Part *tower, int list)
{
    for (int *pair = tower->dimensions; pair < tower->dimensions + MAX_DIMENSIONS; pair += PAIR)
        if (!pair[REPEATS] || pair[LIST] == list) {
            pair[LIST] = list;
            pair[REPEATS]++;
            return true;
        }
    return false;
}

/* Its own slot, and those before it back to the tower that begins its path. */
static unsigned feeding_slots(const OpBuilder *build)
{
    const Part *part = build->part;
    unsigned slots = 1U << build->slot;
    for (int slot = build->slot; slot > 0; slot--, part--) {
        if (part->type == tower_part_of(STACK_VISION) || part->type == tower_part_of(STACK_AUDIO))
            break;
        slots |= 1U << (slot - 1);
    }
    return slots;
}

static void emit_tower(OpBuilder *build, const int *size)
{
    const Model *model = build->model;
    Ops *ops = build->ops;
    int first = ops->count;
    for (const int *pair = size; pair < size + MAX_DIMENSIONS; pair += PAIR)
        for (int i = 0; i < pair[REPEATS]; i++)
            stack_emit(model, (int)(build->layer - model->layers), &model->part_lists[pair[LIST]],
                       build->slot, build->work, ops);
    for (int i = first; i < ops->count; i++)
        ops->items[i].fed_by = feeding_slots(build);
}

#define TOWER_PART(name)                                                                           \
    {                                                                                              \
        .label = (name), .category = CATEGORY_OTHER, .traits = HIDDEN_STATE_TRAITS,                \
        .emit = emit_tower                                                                         \
    }

const PartType projector_part = TOWER_PART("projector");

const PartType *tower_part_of(StackId id)
{
    static const PartType types[STACK_COUNT] = {[STACK_VISION] = TOWER_PART("vision"),
                                                [STACK_AUDIO] = TOWER_PART("audio"),
                                                [STACK_RESAMPLER] = TOWER_PART("resampler")};
    return &types[id];
}
