#include "base/alloc.h"
#include "base/text.h"
#include "export/summary.h"
#include "tui/page.h"
#include "tui/panels.h"

#include <math.h>

enum { MOST_LISTED = 12 };

/* The text may come from a file, whose newlines must not start rows of their own. */
static void put(Buffer *out, const char *head, const char *format, ...) PRINTF_LIKE(3);
static void put(Buffer *out, const char *head, const char *format, ...)
{
    Buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    char *line = text_printable(text.data);
    if (head)
        buffer_printf(out, "  %-12s  %s\n", head, line);
    else
        buffer_printf(out, "%s%s\n", out->length ? "\n" : "", line);
    free(line);
    buffer_free(&text);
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
    put(out, "forward", "%s, %s", format_duration(cost->load.forward_ms).text,
        cost->forward_estimated ? "estimated" : "measured");
    if (!setup->schedule->forward_only)
        put(out, "backward", "%s, %s", format_duration(cost->load.backward_ms).text,
            cost->backward_estimated ? "estimated" : "measured");
    put(out, "share", "%s%% of the model's time",
        format_figure(100 * load_ms(&cost->load) / load_ms(&all)).text);
    if (size->forward_flops > 0)
        put(out, "FLOPs", "%s forward", format_scaled(size->forward_flops).text);
    put(out, "sizes", "output %s, kept %s, weights %s", format_size(size->output_bytes).text,
        format_size(layer_saved_bytes(cost)).text, format_size(size->parameter_bytes).text);
    put_ties(out, model, index);
    put_neighbours(out, "fed by", model, &model->producers, index);
    put_neighbours(out, "feeds", model, &model->consumers, index);
}

static void put_cut(Buffer *out, const Session *session, int cut)
{
    const Plan *plan = &session->now.plan;
    const Model *model = session->now.model;
    const StagePrediction *before = &session->prediction.stages[cut - 1];
    put(out, NULL, "Cut %d", cut);
    put(out, "sends", "%s in %s, and as much back", format_size(before->traffic.bytes).text,
        format_duration(before->transfer.send_ms).text);
    int *stages = plan_stages(plan), *crossing = NULL, count = 0;
    for (const Edge *edge = model->edges; edge < model->edges + model->edge_count; edge++)
        if (stages[edge->from] < cut && stages[edge->to] >= cut &&
            (!count || crossing[count - 1] != edge->from))
            APPEND(crossing, count, edge->from);
    put_layers(out, "outputs of", model, crossing, count);
    free(crossing);
    free(stages);
}

static void put_stage(Buffer *out, const Session *session, int s)
{
    const StagePrediction *stage = &session->prediction.stages[s];
    const RankPrediction *rank = &session->prediction.ranks[stage->rank];
    const Memory *memory = &rank->memory;
    int layers = plan_stage_size(&session->now.plan, s);
    put(out, NULL, "Stage %d on %s", s, summary_gpus(rank->placement.gpus).text);
    put(out, "holds", "%d layer%s, %d micro-batch%s in flight", layers, text_plural(layers),
        stage->in_flight, stage->in_flight == 1 ? "" : "es");
    put(out, "time", "compute %s, gradient sync %s", format_duration(stage->compute_ms).text,
        format_duration(rank->sync_ms).text);
    put(out, "memory", "%s of %s on each GPU", format_size(memory->total).text,
        format_size(memory->capacity).text);
    Buffer uses = {0};
    for (MemoryUse use = 0; use < MEMORY_USES; use++)
        buffer_printf(&uses, "%s%s %s", use ? ", " : "", memory_use_names[use],
                      format_size(memory_known_bytes(session->setup, memory, use)).text);
    put(out, "", "%s", uses.data);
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
