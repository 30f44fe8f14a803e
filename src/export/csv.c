/* Writes a layer table with each layer's stage, for a spreadsheet and for stagecut itself. */
#include "base/alloc.h"
#include "base/text.h"
#include "export/aliases.h"
#include "export/export.h"
#include "read/csv/record.h"

#include <math.h>
#include <string.h>

/* Spaces separate the inputs, so a name keeps its own only if it is still read back as one. */
static bool spaces_mislead(const Model *model, char *name)
{
    bool misleads = strstr(name, "  ");
    for (char *space = name; !misleads && (space = strchr(space, ' ')); space++) {
        *space = '\0';
        misleads = names_find(&model->ids, name) >= 0 || space - name > 30;
        *space = ' ';
    }
    return misleads;
}

static Strings name_layers(const Model *model)
{
    Strings names = aliases_of_layers(model, "");
    for (int i = 0; i < names.count; i++) {
        char *name = names.items[i];
        if (spaces_mislead(model, name))
            for (char *space = name; (space = strchr(space, ' '));)
                *space = '_';
        bool source = model->producers.first[i] == model->producers.first[i + 1];
        if (source && text_starts(name, "Input") && !(model->layers[i].parameter_bytes > 0))
            *name = 'i'; /* else it would be read as data loading */
    }
    aliases_make_unique(&names);
    return names;
}

static void put_names(Buffer *out, const Strings *names, const int *layers, int count)
{
    Buffer cell = {0};
    for (int i = 0; i < count; i++) {
        const char *name = names->items[layers[i]];
        buffer_printf(&cell, "%s%s%s", i ? " " : "", cell_needs_guard(name) ? "'" : "", name);
    }
    const char *quote = strpbrk(buffer_text(&cell), ",;|\"") ? "\"" : "";
    buffer_puts(out, quote);
    for (const char *at = buffer_text(&cell); *at; at++)
        buffer_add(out, *at == '"' ? "\"\"" : at, 1 + (*at == '"'));
    buffer_printf(out, "%s,", quote);
    buffer_free(&cell);
}

static void put_row(const Study *study, const Strings *names, int position, Buffer *out)
{
    int layer = study->plan->order[position];
    const Adjacency *producers = &study->setup->model->producers;
    const LayerCost *cost = study_cost(study, position);
    const LayerSize *size = &study->setup->sizes[layer];
    const double figures[] = {cost->load.forward_ms, cost->load.backward_ms, size->output_bytes,
                              size->parameter_bytes, layer_saved_bytes(cost)};
    put_names(out, names, &layer, 1);
    for (int i = 0; i < COUNT_OF(figures); i++)
        buffer_printf(out, "%s,", isnan(figures[i]) ? "" : format_exact(figures[i]).text);
    put_names(out, names, producers->layers + producers->first[layer],
              producers->first[layer + 1] - producers->first[layer]);
    buffer_printf(out, "%d\n", plan_stage_at(study->plan, position));
}

bool export_csv(const Study *study, Buffer *out, Error *error)
{
    (void)error;
    const Plan *plan = study->plan;
    Strings names = name_layers(study->setup->model);
    buffer_puts(out, "name,forward_ms,backward_ms,output_bytes,parameter_bytes,saved_bytes,inputs,"
                     "stage\n");
    for (int i = 0; i < plan->layer_count; i++)
        put_row(study, &names, i, out);
    strings_free(&names);
    return true;
}
