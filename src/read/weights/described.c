#include "read/weights/described.h"

#include "base/alloc.h"
#include "base/text.h"
#include "model/topological_sort.h"
#include "read/weights/placement.h"
#include "read/weights/quantization.h"
#include "read/weights/tensor_layers.h"

#include <string.h>

/* Stands for the config of a model that has none. */
#define NO_CONFIG "{}"

typedef struct {
    Reading *reading;
    const Checkpoint *checkpoint;
    Json *config, *sidecar;
    const Json *quantization;
    Inventory inventory;
} Description;

static bool read_config(const Description *description, Model *model, Error *error)
{
    const Reading *reading = description->reading;
    const Checkpoint *checkpoint = description->checkpoint;
    Reading own = {.name = checkpoint->config_path ? checkpoint->config_path : reading->name,
                   .text = checkpoint->config,
                   .settings = reading->settings,
                   .model = model};
    if (!config_reader.recognises(own.text))
        return fail(error, "%s: the config is not a transformer's config.json", own.name);
    bool ok = config_reader.read(&own, error);
    reading_report_skipped(&own, &model->warnings);
    return ok;
}

static Json *parse_object(const char *name, const char *text, Error *error)
{
    const char *start = strchr(text, '{');
    return json_parse(name, text, start ? start : text, NULL, error);
}

static void quantize(const Description *description)
{
    if (description->quantization)
        quantization_apply(description->quantization, description->config,
                           description->reading->model);
}

/* Moves what `built` holds into the reading's model, which keeps its name. */
static void adopt(Model *model, Model *built)
{
    Model empty = *model;
    *model = *built;
    *built = empty;
    text_replace(&model->name, built->name);
    text_replace(&model->format, built->format);
}

static bool read_by_shapes(Description *description, const Model *hinted, Error *error)
{
    Reading *reading = description->reading;
    Model *model = reading->model;
    const Json *text = json_get(description->config, "text_config");
    Clues clues = {.config = text ? text : description->config,
                   .hinted = hinted,
                   .counts_drafts = description->checkpoint->is_gguf};
    if (!tensor_layers_add(&description->inventory, &clues, reading->settings->towers, model,
                           error))
        return fail_at(error, "%s", reading->name);
    if (clues.guessed)
        strings_add(&model->warnings, "the experts for each token are a guess; the model's folder "
                                      "with its config.json, or a capture, would be exact");
    if (!description->checkpoint->is_gguf)
        strings_add(
            &model->warnings,
            "the layers come from the tensors alone: their bytes are exact, but their order and "
            "work are inferred from names and shapes; a capture would give those too");
    return model_finish(model, reading->name, error);
}

/* The config's layers are the better ones, if its family is known and the tensors are its own. */
static bool read_tensors(Description *description, Error *error)
{
    Reading *reading = description->reading;
    const Checkpoint *checkpoint = description->checkpoint;
    Model *configured = model_new();
    Error mismatch = {0};
    bool has_config = checkpoint->config && read_config(description, configured, NULL);
    bool fits =
        has_config && !configured->guessed && !checkpoint->is_gguf &&
        tensors_place(&description->inventory, configured, reading->settings->towers, &mismatch);
    if (fits) {
        adopt(reading->model, configured);
        quantize(description);
    } else if (mismatch.status) {
        strings_add(&reading->model->warnings, "the config does not describe these tensors: %s",
                    mismatch.message);
    }
    bool ok = fits || read_by_shapes(description, has_config ? configured : NULL, error);
    model_release(configured);
    if (ok)
        inventory_weigh(&description->inventory, reading->model);
    if (ok && checkpoint->is_gguf) {
        reading->model->usual.schedule = SCHEDULE_SERVE;
        reading->model->usual.engine = ENGINE_LLAMA_CPP;
    }
    return ok;
}

static bool read_description(Description *description, Error *error)
{
    Reading *reading = description->reading;
    const Checkpoint *checkpoint = description->checkpoint;
    Model *model = reading->model;
    if (!checkpoint->count && !model->config && (!checkpoint->config || checkpoint->is_gguf))
        return fail(error, "%s: it has no tensors", reading->name);
    if (!checkpoint->count && !model->config && !read_config(description, model, error))
        return false;
    if (!model->config)
        model->config = text_copy(checkpoint->config ? checkpoint->config : NO_CONFIG);
    description->config = parse_object("config.json", model->config, error);
    if (description->config && checkpoint->quantization)
        description->sidecar =
            parse_object("hf_quant_config.json", checkpoint->quantization, error);
    if (!description->config || (checkpoint->quantization && !description->sidecar))
        return fail_at(error, "%s", reading->name);
    description->quantization = quantization_find(description->config, description->sidecar);
    description->inventory =
        inventory_of(checkpoint, description->config, description->quantization);
    if (!checkpoint->count)
        quantize(description);
    return !checkpoint->count || read_tensors(description, error);
}

bool described_read(Reading *reading, const Checkpoint *checkpoint, Error *error)
{
    Description description = {.reading = reading, .checkpoint = checkpoint};
    bool ok = read_description(&description, error);
    Model *model = reading->model;
    model->towers = reading->settings->towers;
    if (checkpoint->count || checkpoint->quantization)
        model->checkpoint = checkpoint_text(checkpoint);
    strings_add_all(&model->warnings, &checkpoint->warnings);
    strings_add_all(&model->files, &checkpoint->files);
    free(description.inventory.entries);
    json_free(description.config);
    json_free(description.sidecar);
    return ok;
}

bool described_read_again(Reading *reading, const char *config, const char *checkpoint,
                          Error *error)
{
    Checkpoint parsed = {.config = text_copy(config)};
    bool ok = (!checkpoint || checkpoint_parse(&parsed, checkpoint, error) ||
               fail_at(error, "%s", reading->name)) &&
              described_read(reading, &parsed, error);
    checkpoint_free(&parsed);
    return ok;
}
