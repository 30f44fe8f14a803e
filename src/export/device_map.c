/* Writes a device_map for transformers and accelerate: JSON from module paths to devices. No key
 * covers another, since accelerate would first move all that the outer one holds to its device. */
#include "base/alloc.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "export/export.h"

#include <string.h>

enum { SEVERAL_LAYERS = -1, ON_CPU = -1 };

/* Every module that a layer names or that holds such a one, with the layer that has all of it. */
typedef struct {
    Strings paths;
    Counts owners;
    Names index;
} Modules;

static Strings modules_of(const Layer *layer)
{
    Strings names = strings_split(layer->modules ? layer->modules : "", ",");
    if (!layer->modules && layer->path && layer->parameter_bytes != 0)
        strings_add(&names, "%s", layer->path);
    return names;
}

static int *owner_of(Modules *modules, const char *name, size_t length, int layer)
{
    char *path = text_slice(name, length);
    int index = names_find(&modules->index, path);
    if (index < 0) {
        strings_add(&modules->paths, "%s", path);
        APPEND(modules->owners.items, modules->owners.count, layer);
        index = modules->paths.count - 1;
        names_add(&modules->index, modules->paths.items[index], index);
    }
    free(path);
    return &modules->owners.items[index];
}

static size_t next_length(const char *name, size_t length)
{
    return length + 1 + strcspn(name + length + 1, ".");
}

static Modules list_modules(const Model *model)
{
    Modules modules = {0};
    for (int layer = 0; layer < model->layer_count; layer++) {
        Strings names = modules_of(&model->layers[layer]);
        for (int i = 0; i < names.count; i++)
            for (size_t length = 0; names.items[i][length];) {
                length = next_length(names.items[i], length);
                int *owner = owner_of(&modules, names.items[i], length, layer);
                *owner = *owner == layer ? layer : SEVERAL_LAYERS;
            }
        strings_free(&names);
    }
    return modules;
}

/* Adds the outermost module around each name that is this layer's alone. */
static bool add_keys(Modules *modules, const Model *model, int layer, Strings *keys, Error *error)
{
    const Layer *own = &model->layers[layer];
    Strings names = modules_of(own);
    bool ok = names.count || own->modules || !(own->parameter_bytes > 0) ||
              fail_usage(error,
                         "%.80s has weights but no module path; capture the model again, or "
                         "open its folder",
                         layer_label(own));
    for (int i = 0; ok && i < names.count; i++) {
        const char *name = names.items[i];
        size_t length = next_length(name, 0);
        while (name[length] && *owner_of(modules, name, length, layer) != layer)
            length = next_length(name, length);
        ok = *owner_of(modules, name, length, layer) == layer ||
             fail_usage(error,
                        "module %.80s spans several layers, and the file does not say which "
                        "has its weights; capture the model again",
                        name);
        strings_add_once(keys, "%.*s", (int)length, name);
    }
    strings_free(&names);
    return ok;
}

static void put_keys(JsonWriter *json, const Strings *keys, int device)
{
    for (int i = 0; i < keys->count; i++) {
        if (device == ON_CPU)
            json_put_string(json, keys->items[i], "cpu");
        else
            json_put_number(json, keys->items[i], device);
    }
}

bool export_device_map(const Study *study, Buffer *out, Error *error)
{
    const Model *model = study->setup->model;
    Modules modules = list_modules(model);
    int *stages = plan_stages(study->plan);
    Buffer text = {0};
    JsonWriter json = {.out = &text};
    bool ok = true;
    json_open_object(&json, NULL);
    for (int layer = 0, blocks = 0; ok && layer < model->layer_count; layer++) {
        bool is_block = model->layers[layer].role == ROLE_BLOCK;
        bool on_cpu = is_block && blocks < study->setup->settings.cpu_layers;
        Strings keys = {0};
        ok = add_keys(&modules, model, layer, &keys, error);
        put_keys(&json, &keys, on_cpu ? ON_CPU : study->prediction->stages[stages[layer]].rank);
        strings_free(&keys);
        blocks += is_block;
    }
    json_close_object(&json);
    if (ok)
        buffer_puts(out, text.data);
    buffer_free(&text);
    free(stages);
    names_free(&modules.index);
    strings_free(&modules.paths);
    free(modules.owners.items);
    return ok;
}
