#include "read/csv/rows.h"

#include "base/alloc.h"
#include "base/text.h"
#include "model/topological_sort.h"
#include "read/stages.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

typedef struct {
    Model *model;
    Names rows;
    int *place; /* by row: its layer, or -1 minus its input */
} RowBuilder;

static bool is_module_path(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '_' &&
            (*at != '.' || at == name || at[1] == '.' || !at[1]))
            return false;
    return true;
}

static void add_layer(Model *model, const Row *row)
{
    Layer *layer = model_add_layer(model, row->name, row->name);
    layer->path = is_module_path(row->name) ? text_copy(row->name) : NULL;
    layer->forward.ms = row->figures[COLUMN_FORWARD];
    layer->backward.ms = row->figures[COLUMN_BACKWARD];
    layer->output_bytes = row->figures[COLUMN_OUTPUT];
    layer->parameter_bytes = row->figures[COLUMN_PARAMETER];
    layer->saved_bytes = row->figures[COLUMN_SAVED];
    if (isnan(layer->saved_bytes))
        layer->saved_bytes = op_makes_no_tensor(row->name) ? 0 : layer->output_bytes;
    layer->stage = row->stage;
    layer->line = row->line;
}

/* InputEmbedding has weights, and so is a layer. */
static bool loads_data(const Rows *rows, int index)
{
    const Row *row = &rows->items[index];
    return text_starts(row->name, "Input") && !(row->figures[COLUMN_PARAMETER] > 0) &&
           (row->inputs ? !*row->inputs : index == 0);
}

static int add_row(Model *model, const Rows *rows, int index)
{
    const Row *row = &rows->items[index];
    if (!loads_data(rows, index)) {
        add_layer(model, row);
        return model->layer_count - 1;
    }
    Input *input = model_add_input(model, row->name, row->name);
    input->load_ms = row->figures[COLUMN_FORWARD];
    input->bytes = row->figures[COLUMN_OUTPUT];
    return -model->input_count;
}

static void connect_rows(RowBuilder *builder, int from_row, int to_row)
{
    int from = builder->place[from_row], to = builder->place[to_row];
    if (from >= 0) {
        model_add_edge(builder->model, from, to);
        return;
    }
    Input *input = &builder->model->inputs[-1 - from];
    APPEND(input->layers, input->layer_count, to);
}

/* The row named by the most words from *first on, since a name may hold spaces; or -1. */
static int take_name(const RowBuilder *builder, const Strings *words, int *first)
{
    enum { MOST_WORDS = 16 };
    Buffer name = {0};
    int row = -1, start = *first;
    for (int w = start; w < MIN(words->count, start + MOST_WORDS); w++) {
        buffer_puts(&name, w > start ? " " : "");
        buffer_puts(&name, words->items[w]);
        int found = names_find(&builder->rows, cell_unguarded(name.data));
        if (found >= 0) {
            row = found;
            *first = w + 1;
        }
    }
    buffer_free(&name);
    return row;
}

static bool connect_inputs(RowBuilder *builder, const Row *row, int index, Error *error)
{
    Strings words = strings_split(row->inputs, " \t\n");
    bool ok = true;
    for (int w = 0; ok && w < words.count;) {
        int from = take_name(builder, &words, &w);
        if (from >= 0)
            connect_rows(builder, from, index);
        else
            ok = fail(error, "the inputs of %.60s name the unknown layer '%.60s'%s", row->name,
                      words.items[w],
                      strpbrk(words.items[w], ",;") ? "; separate names by spaces" : "");
    }
    strings_free(&words);
    return ok;
}

static void warn_of_unknown_sizes(Model *model)
{
    int count = 0, line = 0;
    for (int i = 0; i < model->layer_count; i++)
        if (isnan(model->layers[i].output_bytes + model->layers[i].parameter_bytes) && !count++)
            line = model->layers[i].line;
    if (count)
        strings_add(&model->warnings,
                    "output_bytes or parameter_bytes is empty in %d row%s, from line %d: those "
                    "sizes are unknown, and left out of memory and traffic",
                    count, text_plural(count), line);
}

bool rows_build(const Rows *rows, Reading *reading, Error *error)
{
    RowBuilder builder = {reading->model, .place = NEW(int, rows->count)};
    bool ok = true;
    for (int i = 0; ok && i < rows->count; i++) {
        const Row *row = &rows->items[i];
        int first = names_add(&builder.rows, row->name, i);
        builder.place[i] = add_row(builder.model, rows, i);
        ok = first == i ||
             fail(error, "%s:%d: '%.80s' is repeated from line %d: names must be unique",
                  reading->name, row->line, row->name, rows->items[first].line);
    }
    for (int i = 0; ok && i < rows->count; i++) {
        if (rows->items[i].inputs)
            ok = connect_inputs(&builder, &rows->items[i], i, error) ||
                 fail_at(error, "%s:%d", reading->name, rows->items[i].line);
        else if (i)
            connect_rows(&builder, i - 1, i);
    }
    names_free(&builder.rows);
    free(builder.place);
    warn_of_unknown_sizes(reading->model);
    return ok && model_finish(reading->model, reading->name, error) &&
           reading_take_stages(reading, "stage", error);
}

void rows_free(Rows *rows)
{
    for (int i = 0; i < rows->count; i++) {
        free(rows->items[i].name);
        free(rows->items[i].inputs);
    }
    free(rows->items);
    *rows = (Rows){0};
}
