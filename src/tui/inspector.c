/* All that is known of one layer or cut. */
#include "base/alloc.h"
#include "base/text.h"
#include "export/summary.h"
#include "predict/steps.h"
#include "tui/page.h"
#include "tui/panels.h"

#include <math.h>
#include <string.h>

enum { MOST_LISTED = 12 };

/* The text may come from a file, whose newlines must not start rows of their own. */
static void put(Buffer *out, const char *head, const char *format, ...) PRINTF_LIKE(3);
static void put(Buffer *out, const char *head, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    char *line = text_printable(text);
    if (head)
        buffer_printf(out, "  %-12s  %s\n", head, line);
    else
        buffer_printf(out, "%s%s\n", out->length ? "\n" : "", line);
    free(line);
    free(text);
}

static void put_layers(Buffer *out, const char *head, const Model *model, const int *layers,
                       int count)
{
    Buffer list = {0};
    for (int i = 0; i < MIN(count, MOST_LISTED); i++)
        buffer_printf(&list, "%s%s", i ? ", " : "", layer_label(&model->layers[layers[i]]));
    if (count > MOST_LISTED)
        buffer_printf(&list, " and %d more", count - MOST_LISTED);
    if (count)
        put(out, head, "%s", list.data);
    buffer_free(&list);
}

static void put_neighbours(Buffer *out, const char *head, const Model *model,
                           const Adjacency *edges, int layer)
{
    put_layers(out, head, model, edges->layers + edges->first[layer],
               edges->first[layer + 1] - edges->first[layer]);
}

static void put_ties(Buffer *out, const Model *model, int layer)
{
    for (const Tie *tie = model->ties; tie < model->ties + model->tie_count; tie++)
        for (int i = 0; i < tie->layer_count; i++)
            if (tie->layers[i] == layer) {
                put(out, "shares", "%s", tie->name);
                put_layers(out, "  among", model, tie->layers, tie->layer_count);
            }
}

static void put_what_ifs(Buffer *out, const Setup *setup, int layer)
{
    const Rewrite *rewrite = rewrites_of(&setup->job.rewrites, layer);
    const PartList *parts = parts_of_layer(setup->model, layer);
    bool all_frozen = rewrite_freezes_all(rewrite, parts);
    Strings items = {0};
    if (all_frozen)
        strings_add(&items, "frozen");
    if (rewrite->skips_backward)
        strings_add(&items, "no backward, as nothing before it is trained");
    if (rewrite->layer_scale != 1)
        strings_add(&items, "%g times its time", rewrite->layer_scale);
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        const char *name = parts_slot_name(parts, slot);
        if (slot < parts->count && rewrite->frozen[slot] && !all_frozen)
            strings_add(&items, "%s frozen", name);
        if (name && rewrite->slot_scales[slot] != 1)
            strings_add(&items, "%s at %g times its time", name, rewrite->slot_scales[slot]);
    }
    char *text = strings_join(&items, "; ");
    if (items.count)
        put(out, "what if", "%s", text);
    free(text);
    strings_free(&items);
}

static void price_layer(const Study *study, const Job *job, int position, PricedOps *priced)
{
    const Variant *variant = study_variant(study, position);
    layer_price(job, study->plan->order[position], &study->setup->variants.devices[variant->device],
                variant->recompute, priced);
}

static void put_decode(Buffer *out, const Study *study, int position)
{
    double batch = study->prediction->serving.batch;
    Job job = step_decode_job(study->setup, batch);
    PricedOps priced = {0};
    price_layer(study, &job, position, &priced);
    put(out, "decode", "%s for a batch of %s, estimated",
        format_duration(priced.total.load.forward_ms).text, format_figure(batch).text);
    priced_ops_free(&priced);
}

static void put_layer(Buffer *out, const Session *session, int position)
{
    const Setup *setup = session->setup;
    const Model *model = setup->model;
    const PrefixSums *sums = &session->predictor.sums;
    int index = sums->order[position];
    const Layer *layer = &model->layers[index];
    Study study = session_study(session);
    const LayerCost *cost = study_cost(&study, position);
    const LayerSize *size = &setup->sizes[index];
    Load all = study_load(&study, 0, model->layer_count);
    put(out, NULL, "Layer %d of %d", position + 1, model->layer_count);
    put(out, "name", "%s", layer->name);
    if (!text_equal(layer->id, layer->name))
        put(out, "id", "%s", layer->id);
    if (layer->path && !text_equal(layer->path, layer->name))
        put(out, "module", "%s", layer->path);
    if (layer->shapes)
        put(out, "operands", "%s", layer->shapes);
    if (prediction_decodes(study.prediction))
        put_decode(out, &study, position);
    put(out, prediction_decodes(study.prediction) ? "prefill" : "forward", "%s, %s",
        format_duration(cost->load.forward_ms).text,
        cost->forward_estimated ? "estimated" : "measured");
    if (!setup->schedule->forward_only)
        put(out, "backward", "%s, %s", format_duration(cost->load.backward_ms).text,
            cost->backward_estimated ? "estimated" : "measured");
    put(out, "share", "%s%% of the model's time",
        format_figure(100 * load_ms(&cost->load) / load_ms(&all)).text);
    if (size->forward_flops > 0)
        put(out, "FLOPs", "%s forward", format_scaled(size->forward_flops).text);
    double values[HEAT_COUNT];
    listing_measure(session, position, position + 1, values);
    put(out, "sizes", "output %s, %s %s, weights %s", format_size(size->output_bytes).text,
        listing_heat_name(session, HEAT_KEPT), format_size(values[HEAT_KEPT]).text,
        format_size(size->parameter_bytes).text);
    put_what_ifs(out, setup, index);
    put_ties(out, model, index);
    put_neighbours(out, "fed by", model, &model->producers, index);
    put_neighbours(out, "feeds", model, &model->consumers, index);
}

/* "2048x4096x14336" for a product, with "8*" before it for several. */
static Label shape_label(Product shape)
{
    if (!(shape.rows > 0))
        return label_of("-");
    Label count = shape.count > 1 ? label_of("%.0f*", shape.count) : NO_LABEL;
    Label inner = shape.inner > 0 ? label_of("x%.0f", shape.inner) : NO_LABEL;
    return label_of("%s%.0f%sx%.0f", count.text, shape.rows, inner.text, shape.columns);
}

#define OPERATOR_ROW "%-14s %-21s %6s %7s %7s %s"

static void put_operator(Buffer *out, const Op *op, const OpCost *cost)
{
    char *name = text_printable(op->name);
    buffer_printf(out, "  " OPERATOR_ROW "%s\n",
                  label_of("%.*s", text_fit(name, 14, false), name).text,
                  shape_label(op->shape).text,
                  op->forward.flops == 0 ? "-" : format_scaled(op->forward.flops).text,
                  format_size(op->forward.moved_bytes).text,
                  format_duration(cost->forward_ms + cost->backward_ms).text,
                  bound_name(cost->bound), op->repeated > 0 ? ", again" : "");
    free(name);
}

static void put_operators(Buffer *out, const Session *session, int position)
{
    Study study = session_study(session);
    Job job = study_shown_job(&study);
    PricedOps priced = {0};
    price_layer(&study, &job, position, &priced);
    if (session->setup->traits & SERVES)
        put(out, NULL, "Operators on one GPU, for %s",
            study.shows_decode ? "a step of decoding" : "prefill");
    else
        put(out, NULL, "Operators on one GPU: FLOPs and bytes of forward, time of both passes");
    buffer_printf(out, "  " OPERATOR_ROW "\n", "", "shape", "FLOPs", "bytes", "time", "limit");
    for (int i = 0; i < priced.ops.count; i++)
        put_operator(out, &priced.ops.items[i], &priced.shares[i]);
    priced_ops_free(&priced);
}

/* As its row names it, without arguments; its id, if that is more; and its stage, unless `usual`.
 */
static void name_layer(Buffer *out, const Layer *layer, int stage, int usual)
{
    const char *name = listing_name(layer);
    buffer_add(out, name, strcspn(name, "("));
    if (layer->parts == RECORDED_PARTS && !text_equal(layer_label(layer), name))
        buffer_printf(out, " [%s]", layer->id);
    if (stage != usual)
        buffer_printf(out, " in stage %d", stage);
}

/* A tensor is its producer's output. */
static void put_crossing(Buffer *out, const Setup *setup, const int *stages, int cut, int producer)
{
    const Model *model = setup->model;
    const Adjacency *consumers = &model->consumers;
    Buffer text = {0};
    for (int e = consumers->first[producer]; e < consumers->first[producer + 1]; e++) {
        int consumer = consumers->layers[e];
        if (stages[consumer] < cut)
            continue;
        bool first = !text.length;
        if (first)
            name_layer(&text, &model->layers[producer], stages[producer], cut - 1);
        buffer_puts(&text, first ? " → " : ", ");
        name_layer(&text, &model->layers[consumer], stages[consumer], cut);
    }
    if (text.length)
        put(out, format_size(setup->sizes[producer].output_bytes).text, "%s", text.data);
    buffer_free(&text);
}

static void put_cut(Buffer *out, const Session *session, int cut)
{
    Study study = session_study(session);
    Traffic traffic = study.prediction->stages[cut - 1].traffic;
    put(out, NULL, "Cut %d", cut);
    if (study.setup->traits & SERVES)
        put(out, "sends", "%s", summary_cut(&study, cut).text);
    else
        put(out, "sends", "%s; %s back", summary_cut(&study, cut).text,
            traffic.gradient_bytes == traffic.bytes ? "as much"
                                                    : format_size(traffic.gradient_bytes).text);
    put(out, NULL, "Tensors that cross it: size, producer → consumers");
    int *stages = plan_stages(study.plan);
    for (int position = 0; position < study.plan->first[cut]; position++)
        put_crossing(out, study.setup, stages, cut, study.plan->order[position]);
    free(stages);
}

static void put_stage_work(Buffer *out, const Session *session, int s)
{
    const StagePrediction *stage = &session->prediction.stages[s];
    const RankPrediction *rank = &session->prediction.ranks[stage->rank];
    int layers = plan_stage_size(&session->now.plan, s);
    if (prediction_decodes(&session->prediction)) {
        put(out, "holds", "%d layer%s, and has room for %s tokens", layers, text_plural(layers),
            format_grouped(rank->memory.kv_tokens).text);
        put(out, "time", "decode %s, prefill %s", format_duration(stage->decode.ms).text,
            format_duration(stage->compute_ms).text);
        return;
    }
    put(out, "holds", "%d layer%s, %d micro-batch%s in flight", layers, text_plural(layers),
        stage->in_flight, stage->in_flight == 1 ? "" : "es");
    put(out, "time", "compute %s, gradient sync %s", format_duration(stage->compute_ms).text,
        format_duration(rank->sync_ms).text);
}

static void put_stage(Buffer *out, const Session *session, int s)
{
    const StagePrediction *stage = &session->prediction.stages[s];
    const RankPrediction *rank = &session->prediction.ranks[stage->rank];
    const Memory *memory = &rank->memory;
    put(out, NULL, "Stage %d on %s", s, summary_rank_gpus(session->setup, &rank->placement).text);
    put_stage_work(out, session, s);
    for (GroupId group = 0; group < GROUP_COUNT; group++)
        if (stage->collective_ms[group] > 0)
            put(out, "", "%s of %s is %s communication",
                format_duration(stage->collective_ms[group]).text,
                prediction_decodes(&session->prediction) ? "prefill" : "compute",
                mesh_group_name(group));
    Study study = session_study(session);
    if (*summary_recomputation(&study, s).text)
        put(out, "", "with %s", summary_recomputation(&study, s).text);
    put(out, "memory", "%s of %s on each GPU", format_size(memory->total).text,
        format_size(memory->capacity).text);
    Buffer uses = {0};
    MemoryPart parts[MEMORY_USES];
    for (int i = 0, count = memory_parts(session->setup, memory, parts); i < count; i++)
        buffer_printf(&uses, "%s%s %s", i ? ", " : "", parts[i].name,
                      format_size(parts[i].known ? parts[i].bytes : NAN).text);
    put(out, "", "%s", uses.data);
    put(out, "", "of the other, %s is the reserve%s", format_size(memory->reserve).text,
        memory->total > memory->budget && memory_excess_bytes(memory) <= 0
            ? "; it is tight, within the headroom"
            : "");
    buffer_free(&uses);
}

void inspector_text(const Shell *shell, Buffer *text)
{
    int stage = plan_stage_at(&shell->session.now.plan, shell->cursor);
    if (shell->on_cut) {
        put_cut(text, &shell->session, stage);
        put_stage(text, &shell->session, stage - 1);
    } else {
        put_layer(text, &shell->session, shell->cursor);
        put_operators(text, &shell->session, shell->cursor);
    }
    put_stage(text, &shell->session, stage);
}

void draw_inspector(const App *app, Rect area)
{
    Buffer text = {0};
    inspector_text(app->shell, &text);
    Strings lines = text_wrap(text.data, area.width, false);
    page_draw_lines(&lines, 0, true, area);
    strings_free(&lines);
    buffer_free(&text);
}
