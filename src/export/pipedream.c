/* Writes PipeDream's graph.txt with a stage_id on each node, and its runtime's configuration. */
#include "base/alloc.h"
#include "base/text.h"
#include "export/aliases.h"
#include "export/export.h"
#include "read/pipedream_graph.h"

#include <math.h>
#include <string.h>

/* The format has no quoting, and splits its lines at " -- ". */
static void add_field(Strings *fields, const char *text, const char *unfit)
{
    aliases_add(fields, text, unfit);
    for (char *dashes = fields->items[fields->count - 1]; (dashes = strstr(dashes, "--"));)
        dashes[1] = '_';
}

/* It has no way to say that a figure is unknown either. */
static void put_node(Buffer *out, const char *id, const char *name,
                     const double figures[PIPEDREAM_FIGURES], int stage)
{
    Strings description = {0};
    add_field(&description, name, "");
    buffer_printf(out, "%s -- %s --", id, description.items[0]);
    for (int i = 0; i < PIPEDREAM_FIGURES; i++) {
        double figure = fmax(figures[i], 0);
        bool short_enough = strtod(label_of("%.3f", figure).text, NULL) == figure;
        buffer_printf(out, "%s %s=%.*f", i ? "," : "", pipedream_keys[i], short_enough ? 3 : 12,
                      figure);
    }
    buffer_printf(out, " -- stage_id=%d\n", stage);
    strings_free(&description);
}

static bool has_own_inputs(const Model *model)
{
    return model->input_count && text_starts(model->format, "pipedream");
}

/* The layers' ids, then those of the inputs, of which there is at least one. A file whose ids are
 * all numbered alike is read in their order, which only PipeDream's numbers should decide. */
static Strings name_nodes(const Model *model)
{
    Strings ids = {0};
    for (int i = 0; i < model->layer_count; i++)
        add_field(&ids, model->layers[i].id, " =");
    for (int i = 0; i < MAX(1, model->input_count); i++)
        add_field(&ids, has_own_inputs(model) ? model->inputs[i].id : label_of("input%d", i).text,
                  " =");
    aliases_make_unique(&ids);
    return ids;
}

static void put_inputs(const Model *model, char *const *ids, Buffer *out)
{
    for (int i = 0; i < MAX(1, model->input_count); i++) {
        Input input = model->input_count ? model->inputs[i] : (Input){.name = ""};
        Label usual = label_of("Input%d", i);
        put_node(out, ids[i], text_starts(input.name, "Input") ? input.name : usual.text,
                 (double[]){input.load_ms, 0, input.bytes, 0}, 0);
    }
}

/* PipeDream passes a node its arguments in the order of its edges. Adds nothing unless the layer
 * knows that order. */
static bool put_operands(const Model *model, char *const *ids, int layer, Buffer *out)
{
    const char *operands = model->layers[layer].operands;
    Strings words = strings_split(operands ? operands : "", " ");
    Buffer edges = {0};
    bool known = words.count > 0;
    for (int w = 0; known && w < words.count; w++) {
        int node = names_find(&model->ids, words.items[w]);
        for (int i = 0; node < 0 && i < model->input_count; i++)
            if (text_equal(model->inputs[i].id, words.items[w]))
                node = model->layer_count + i;
        known = node >= 0;
        buffer_printf(&edges, "\t%s -- %s\n", known ? ids[node] : "", ids[layer]);
    }
    buffer_puts(out, known ? edges.data : "");
    buffer_free(&edges);
    strings_free(&words);
    return known;
}

static void put_edges(const Model *model, char *const *ids, Buffer *out)
{
    char *const *input_ids = ids + model->layer_count;
    bool *loaded = NEW(bool, model->layer_count);
    bool *done = NEW(bool, model->layer_count);
    for (int i = 0; i < model->layer_count; i++)
        done[i] = put_operands(model, ids, i, out);
    for (int i = 0; i < model->input_count; i++)
        for (int k = 0; k < model->inputs[i].layer_count; k++) {
            int layer = model->inputs[i].layers[k];
            if (!done[layer])
                buffer_printf(out, "\t%s -- %s\n", input_ids[i], ids[layer]);
            loaded[layer] = true;
        }
    const Adjacency *producers = &model->producers;
    for (int i = 0; i < model->layer_count; i++) {
        /* PipeDream's own files may have other sources; any other model starts from an input. */
        if (producers->first[i] == producers->first[i + 1] && !loaded[i] && !has_own_inputs(model))
            buffer_printf(out, "\t%s -- %s\n", input_ids[0], ids[i]);
        for (int k = producers->first[i]; !done[i] && k < producers->first[i + 1]; k++)
            buffer_printf(out, "\t%s -- %s\n", ids[producers->layers[k]], ids[i]);
    }
    free(loaded);
    free(done);
}

bool export_pipedream(const Study *study, Buffer *out, Error *error)
{
    (void)error;
    const Model *model = study->setup->model;
    const Plan *plan = study->plan;
    Strings ids = name_nodes(model);
    put_inputs(model, ids.items + model->layer_count, out);
    for (int i = 0; i < plan->layer_count; i++) {
        int layer = plan->order[i];
        const LayerCost *cost = study_cost(study, i);
        const LayerSize *size = &study->setup->sizes[layer];
        put_node(out, ids.items[layer], model->layers[layer].name,
                 (double[]){cost->load.forward_ms, cost->load.backward_ms, size->output_bytes,
                            size->parameter_bytes},
                 plan_stage_at(plan, i));
    }
    put_edges(model, ids.items, out);
    strings_free(&ids);
    return true;
}

bool export_pipedream_conf(const Study *study, Buffer *out, Error *error)
{
    (void)error;
    const Plan *plan = study->plan;
    buffer_puts(out, "{\n  \"module_to_stage_map\": [");
    for (int s = 0; s < plan->stage_count; s++)
        buffer_printf(out, "%d, ", s);
    /* The loss is one more module. */
    buffer_printf(out, "%d],\n  \"stage_to_rank_map\": {", plan->stage_count - 1);
    for (int s = 0, rank = 0; s < plan->stage_count; s++) {
        buffer_printf(out, "%s\"%d\": [", s ? ", " : "", s);
        for (int r = 0; r < plan->replicas[s]; r++)
            buffer_printf(out, "%s%d", r ? ", " : "", rank++);
        buffer_putc(out, ']');
    }
    buffer_puts(out, "}\n}\n");
    return true;
}
