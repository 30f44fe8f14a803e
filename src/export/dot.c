/* Draws the plan for Graphviz: a box for each stage, and layers coloured by their time. */
#include "base/alloc.h"
#include "base/dot_write.h"
#include "base/text.h"
#include "export/aliases.h"
#include "export/summary.h"

#include <math.h>

enum { LINE_CHARACTERS = 60 };

static void add_line(Buffer *label, const char *text)
{
    char *printable = text_printable(text);
    const char *at = printable;
    for (int count = 0; *at && count < LINE_CHARACTERS; count++)
        text_put(label, text_next(&at));
    buffer_puts(label, *at ? "...\n" : "\n");
    free(printable);
}

/* From white through orange to a red on which black text can still be read. */
static Label heat_color(double heat)
{
    return label_of("#ff%02x%02x", (int)lround(255 - 165 * heat),
                    (int)lround(60 + 195 * (1 - heat) * (1 - heat)));
}

static void add_layers(const Study *study, const Strings *ids, DotWriter *writer)
{
    const Setup *setup = study->setup;
    const Plan *plan = study->plan;
    double longest_ms = 0;
    for (int i = 0; i < plan->layer_count; i++)
        longest_ms = fmax(longest_ms, load_ms(&study_cost(study, i)->load));
    Buffer label = {0};
    for (int s = 0; s < plan->stage_count; s++) {
        const StagePrediction *stage = &study->prediction->stages[s];
        buffer_clear(&label);
        buffer_printf(&label, "stage %d, %s, %s", s,
                      summary_gpus(study->prediction->ranks[stage->rank].placement.gpus).text,
                      format_duration(stage->compute_ms).text);
        dot_writer_cluster(writer, label.data);
        for (int i = plan->first[s]; i < plan->first[s + 1]; i++) {
            const Layer *layer = &setup->model->layers[plan->order[i]];
            double ms = load_ms(&study_cost(study, i)->load);
            buffer_clear(&label);
            add_line(&label, layer->id);
            if (!text_equal(layer->name, layer->id))
                add_line(&label, layer->name);
            buffer_puts(&label, format_duration(ms).text);
            dot_writer_node(writer, ids->items[plan->order[i]], label.data,
                            heat_color(longest_ms > 0 ? ms / longest_ms : 0).text);
        }
    }
    buffer_free(&label);
}

static void add_edges(const Study *study, const Strings *ids, DotWriter *writer)
{
    const Model *model = study->setup->model;
    int *stages = plan_stages(study->plan);
    for (int e = 0; e < model->edge_count; e++) {
        Edge edge = model->edges[e];
        Label size = format_size(study->setup->sizes[edge.from].output_bytes);
        dot_writer_edge(writer, ids->items[edge.from], ids->items[edge.to],
                        stages[edge.from] == stages[edge.to] ? NULL : size.text);
    }
    free(stages);
}

bool export_dot(const Study *study, Buffer *out, Error *error)
{
    (void)error;
    const Setup *setup = study->setup;
    Buffer title = {0};
    add_line(&title, setup->model->name);
    buffer_printf(&title, "%s; times are forward + backward, %s",
                  summary_throughput(setup, study->prediction->samples_per_s).text,
                  prediction_timing(setup, study->plan, study->prediction));
    DotWriter *writer = dot_writer_new(title.data);
    Strings ids = aliases_of_layers(setup->model, "\\%");
    aliases_make_unique(&ids);
    add_layers(study, &ids, writer);
    add_edges(study, &ids, writer);
    strings_free(&ids);
    buffer_free(&title);
    dot_writer_finish(writer, out);
    return true;
}
