/* Reads our own format: a profile, and perhaps settings and a plan. See stagecut-plans(5). */
#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "model/blocks.h"
#include "model/topological_sort.h"
#include "read/hardware_text.h"
#include "read/reader.h"
#include "read/saved_fields.h"
#include "read/weights/described.h"

#include <math.h>

#define MARKER "\"stagecut\""

static bool recognises(const char *text)
{
    return reading_find_json(text, MARKER ":") || reading_find_json(text, MARKER " :");
}

static bool take_count(const Json *object, const char *key, int least, int most, int *count,
                       Error *error)
{
    double value = NAN;
    if (!saved_take_figure(object, key, &value, error))
        return false;
    return isnan(value) || parse_count(format_exact(value).text, least, most, count, error) ||
           fail_at(error, "%s", key);
}

static bool take_operators(const Json *item, const Model *model, Layer *layer, Error *error)
{
    if (!take_count(item, "operators", 0, MAX_LAYERS, &layer->operators, error))
        return false;
    if (layer->operators >= model->operator_list_count)
        return fail(error, "operators names list %d, and the file has %d", layer->operators,
                    model->operator_list_count);
    return layer->operators == NO_OPERATORS || saved_sum_operators(model, layer, error);
}

static bool take_layer(const Json *item, Model *model, Error *error)
{
    const char *id = json_string(item, "id", NULL);
    if (!id)
        return fail(error, "it has no id");
    Layer *layer = model_add_layer(model, id, id);
    if (names_add(&model->ids, layer->id, model->layer_count - 1) != model->layer_count - 1)
        return fail(error, "'%.80s' is repeated: ids must be unique", id);
    if (!saved_take_fields(item, layer_fields, layer, error) ||
        !take_operators(item, model, layer, error))
        return false;
    if (layer->fixed_output_bytes > layer->output_bytes)
        return fail(error, "fixed_output_bytes is more than output_bytes");
    for (int role = ROLE_EMBEDDING; role <= ROLE_HEAD; role++)
        if (text_equal(layer_role_names[role], json_string(item, "role", "")))
            layer->role = role;
    return true;
}

/* Appends the layers that a list of ids names. */
static bool take_ids(const Json *object, const char *key, const Model *model, int **layers,
                     int *count, Error *error)
{
    const Json *ids = json_get(object, key);
    if (ids && ids->type != JSON_ARRAY)
        return fail(error, "%s is not a list", key);
    for (int i = 0; i < json_count(ids); i++) {
        const Json *id = json_item(ids, i);
        int layer = id->type == JSON_STRING ? names_find(&model->ids, id->string) : -1;
        if (layer < 0)
            return fail(error, "%s names the unknown layer '%.80s'", key,
                        id->type == JSON_STRING ? id->string : "(not a string)");
        APPEND(*layers, *count, layer);
    }
    return true;
}

static bool take_edges(const Json *item, Model *model, Error *error)
{
    int *producers = NULL, count = 0;
    bool ok = take_ids(item, "inputs", model, &producers, &count, error);
    for (int i = 0; i < count; i++)
        model_add_edge(model, producers[i], names_find(&model->ids, json_string(item, "id", "")));
    free(producers);
    return ok;
}

static bool take_tie(const Json *item, Model *model, Error *error)
{
    Tie *tie = model_add_tie(model, json_string(item, "name", ""), 0);
    tie->frozen = json_flag(item, "frozen", false);
    if (!saved_take_figure(item, "bytes", &tie->bytes, error) ||
        !take_ids(item, "layers", model, &tie->layers, &tie->layer_count, error))
        return false;
    for (int i = 0; i < tie->layer_count; i++)
        if (!(model->layers[tie->layers[i]].parameter_bytes >= tie->bytes))
            return fail(error, "the parameter_bytes of '%.80s' do not include it",
                        model->layers[tie->layers[i]].id);
    return true;
}

static bool take_input(const Json *item, Model *model, Error *error)
{
    Input *input =
        model_add_input(model, json_string(item, "id", ""), json_string(item, "name", ""));
    return saved_take_figure(item, "load_ms", &input->load_ms, error) &&
           saved_take_figure(item, "bytes", &input->bytes, error) &&
           take_ids(item, "layers", model, &input->layers, &input->layer_count, error);
}

static bool take_each(const Json *root, const char *key,
                      bool (*take)(const Json *, Model *, Error *), Model *model, Error *error)
{
    const Json *list = json_get(root, key);
    for (int i = 0; i < json_count(list); i++)
        if (!take(json_item(list, i), model, error))
            return fail_at(error, "%s[%d]", key, i);
    return true;
}

/* That of a capture, whose operators' sizes follow --precision. */
static bool take_precision(const Json *header, Model *model, Error *error)
{
    const char *name = json_string(header, "precision", NULL);
    if (!name)
        return true;
    Settings own = settings_default();
    Error cause;
    bool ok = setting_set(&own, SET_PRECISION, name, &cause);
    model->usual.precision = own.precision;
    model->element_bytes = (int)dtype_bytes(own.precision);
    settings_free(&own);
    return ok || fail(error, "%s", cause.message);
}

static bool take_header(const Json *header, Model *model, Error *error)
{
    text_replace(&model->name, json_string(header, "name", model->name));
    text_replace(&model->format, json_string(header, "format", model->format));
    text_replace(&model->device, json_string(header, "device", NULL));
    const Json *warnings = json_get(header, "warnings"), *details = json_get(header, "details");
    if (model->storage && !json_get(header, "towers"))
        warnings = NULL; /* release 0.1's say that the quantization is left out */
    else
        strings_free(&model->warnings);
    for (int i = 0; i < json_count(warnings); i++)
        if (json_item(warnings, i)->type == JSON_STRING)
            strings_add(&model->warnings, "%s", json_item(warnings, i)->string);
    for (int i = 0; !model->config && i < json_count(details); i++) {
        const Json *detail = json_item(details, i);
        if (detail->key)
            model_add_detail(model, detail->key,
                             detail->type == JSON_NUMBER ? detail->number : NAN);
    }
    return (take_count(header, "batch_size", 0, 1 << 24, &model->batch_size, error) &&
            take_count(header, "element_bytes", 0, 16, &model->element_bytes, error) &&
            take_precision(header, model, error) &&
            saved_take_figure(header, "parameters", &model->parameters, error)) ||
           fail_at(error, "model");
}

/* Release 0.1 left towers out, and did not say so. */
static bool take_description(const Json *header, const char *config, Reading *reading, Error *error)
{
    Settings settings = settings_default();
    const char *towers = json_string(header, "towers", setting_choice(SET_TOWERS, TOWERS_OFF));
    Reading own = {.name = reading->name, .settings = &settings, .model = reading->model};
    bool ok = (setting_set(&settings, SET_TOWERS, towers, NULL) ||
               fail(error, "%s: model: '%.40s' is no place for towers", reading->name, towers)) &&
              described_read_again(&own, config, json_string(header, "checkpoint", NULL), error);
    settings_free(&settings);
    return ok;
}

static bool take_model(const Json *root, Reading *reading, Error *error)
{
    Model *model = reading->model;
    const Json *header = json_get(root, "model");
    const char *config = json_string(header, "config", NULL);
    if (config && !take_description(header, config, reading, error))
        return false;
    if (!take_header(header, model, error))
        return fail_at(error, "%s", reading->name);
    if (config)
        return true;
    if (!take_each(root, "operators", saved_take_operator_list, model, error) ||
        !take_each(root, "layers", take_layer, model, error) ||
        !take_each(root, "layers", take_edges, model, error) ||
        !take_each(root, "ties", take_tie, model, error) ||
        !take_each(root, "inputs", take_input, model, error))
        return fail_at(error, "%s", reading->name);
    return model_finish(model, reading->name, error);
}

static bool take_settings(const Json *saved, Settings *settings, Error *error)
{
    for (int i = 0; i < json_count(saved); i++) {
        const Json *item = json_item(saved, i);
        SettingId id = 0;
        if (!item->key || item->type != JSON_STRING)
            return fail(error, "each setting must be a name with a string");
        while (id < SETTING_COUNT && !text_equal(item->key, setting_table[id].name))
            id++; /* those that are only saved, too */
        if (id == SETTING_COUNT && !setting_find(item->key, &id, error))
            return false;
        if (!setting_set(settings, id, item->string, error))
            return false;
        settings->origin[id] = ORIGIN_FILE;
    }
    return !settings->hardware || settings->hardware_text || read_hardware(settings, error);
}

static bool take_stages(const Json *stages, const Model *model, Plan *plan, Error *error)
{
    int count = json_count(stages), *order = NULL, listed = 0;
    int *sizes = NEW(int, count), *replicas = NEW(int, count);
    bool ok = true, *seen = NEW(bool, model->layer_count);
    for (int s = 0; ok && s < count; s++) {
        int before = listed;
        replicas[s] = 1;
        ok = (take_ids(json_item(stages, s), "layers", model, &order, &listed, error) &&
              take_count(json_item(stages, s), "replicas", 1, MAX_GPUS, &replicas[s], error) &&
              (listed > before || fail(error, "it has no layers"))) ||
             fail_at(error, "stages[%d]", s);
        sizes[s] = listed - before;
    }
    for (int i = 0; ok && i < listed; i++) {
        ok = !seen[order[i]] || fail(error, "'%.80s' is listed twice", model->layers[order[i]].id);
        seen[order[i]] = true;
        if (ok)
            plan->order[i] = order[i];
    }
    for (int i = 0; ok && i < model->layer_count; i++)
        ok = seen[i] || fail(error, "'%.80s' is in no stage", model->layers[i].id);
    if (ok)
        plan_set_sizes(plan, sizes, count);
    for (int s = 0; ok && s < count; s++)
        plan->replicas[s] = replicas[s];
    free(order);
    free(sizes);
    free(replicas);
    free(seen);
    return ok && plan_check_order(plan, model, error);
}

static bool take_marks(const Json *saved, const Model *model, Plan *plan, Error *error)
{
    int *pinned = NULL, *forbidden = NULL, pinned_count = 0, forbidden_count = 0;
    int *positions = plan_positions(plan);
    bool ok = take_ids(saved, "pinned", model, &pinned, &pinned_count, error) &&
              take_ids(saved, "forbidden", model, &forbidden, &forbidden_count, error);
    for (int i = 0; i < pinned_count; i++)
        if (positions[pinned[i]] + 1 < plan->layer_count)
            plan->pinned[positions[pinned[i]] + 1] = true;
    for (int i = 0; i < forbidden_count; i++)
        plan->forbidden[forbidden[i]] = true;
    free(pinned);
    free(forbidden);
    free(positions);
    return ok;
}

static bool take_plan(const Json *saved, Document *document, Error *error)
{
    if (!saved)
        return true;
    document->plan = plan_new(document->model->layer_count);
    if (!take_stages(json_get(saved, "stages"), document->model, &document->plan, error))
        return false;
    if (blocks_rejoin(document->model, &document->plan))
        strings_add(&document->model->warnings,
                    "a saved cut parted blocks that share keys or an indexer, and was moved to the "
                    "nearest place that works");
    return take_marks(saved, document->model, &document->plan, error) &&
           (setting_given(&document->settings, SET_GPUS) ||
            take_count(saved, "gpus", 1, MAX_GPUS, &document->settings.gpus, error));
}

static bool take_kept(const Json *saved, Document *document, Error *error)
{
    const char *name = json_string(saved, "name", NULL);
    if (!name || !json_get(saved, "plan"))
        return fail(error, "it needs a name and a plan");
    Document own = {.model = document->model, .settings = settings_default()};
    bool ok = take_settings(json_get(saved, "settings"), &own.settings, error) &&
              take_plan(json_get(saved, "plan"), &own, error);
    APPEND(document->kept.items, document->kept.count,
           (KeptPlan){text_copy(name), own.settings, own.plan});
    return ok;
}

static bool take_document(const Json *root, Reading *reading, Error *error)
{
    double version = json_number(root, "stagecut", NAN);
    if (version > SAVED_FORMAT)
        return fail(error, "%s: format %g needs a newer stagecut; this one reads format %d",
                    reading->name, version, SAVED_FORMAT);
    if (!(version >= 1) || version != floor(version))
        return fail(error, "%s: " MARKER " must be the format's version, from 1 to %d",
                    reading->name, SAVED_FORMAT);
    if (!take_model(root, reading, error))
        return false;
    Error cause;
    if (!take_settings(json_get(root, "settings"), &reading->document->settings, &cause))
        return fail(error, "%s: settings: %s", reading->name, cause.message);
    const Json *kept = json_get(root, "kept");
    for (int i = 0; i < json_count(kept); i++)
        if (!take_kept(json_item(kept, i), reading->document, &cause))
            return fail(error, "%s: kept[%d]: %s", reading->name, i, cause.message);
    return take_plan(json_get(root, "plan"), reading->document, error) ||
           fail_at(error, "%s: plan", reading->name);
}

static bool read_saved(Reading *reading, Error *error)
{
    const char *start = reading_find_json(reading->text, MARKER), *end;
    start = start ? start : reading->text;
    Json *root = json_parse(reading->name, reading->text, start, &end, error);
    if (!root)
        return false;
    reading_keep_only(reading, start, end);
    bool ok = take_document(root, reading, error);
    json_free(root);
    return ok;
}

const Reader saved_reader = {.name = "profile",
                             .description = "stagecut plan or profile (JSON)",
                             .recognises = recognises,
                             .read = read_saved};
