#include "read/weights/quantization.h"

#include "base/alloc.h"
#include "base/text.h"
#include "parts/part.h"
#include "read/weights/module_patterns.h"

#include <math.h>
#include <string.h>

enum { MOST_PATTERNS = 200000, SCALE_BITS = 16 };
static const Uses BLOCK_USES =
    1u << USE_MIXER_INPUT | 1u << USE_MIXER_OUTPUT | 1u << USE_MLP | 1u << USE_EXPERTS;

/* Each method has its own key for the modules that it leaves alone. */
static const char *const exclusion_keys[] = {
    "modules_to_not_convert", "ignored_layers",        "ignore",
    "exclude_modules",        "llm_int8_skip_modules", "exclude"};

const Json *quantization_find(const Json *config, const Json *sidecar)
{
    const Json *places[] = {json_get(config, "quantization_config"),
                            json_get(json_get(config, "text_config"), "quantization_config"),
                            json_get(config, "compression_config"),
                            json_get(sidecar, "quantization"), sidecar};
    for (int i = 0; i < COUNT_OF(places); i++)
        if (places[i] && places[i]->type == JSON_OBJECT && places[i]->count)
            return places[i];
    return NULL;
}

static bool has_word(const Json *object, const char *key, const char *word)
{
    return strcasestr(json_string(object, key, ""), word) != NULL;
}

/* Each group has a scale, and perhaps a zero point. A group below 1 is a whole row. */
static Stored integers(double bits, double group, bool zero_point)
{
    if (!(bits >= 1 && bits <= 8))
        return (Stored){0};
    return (Stored){.bits = bits + (group >= 1 ? (SCALE_BITS + zero_point * bits) / group : 0),
                    .dtype = bits > 4 ? DTYPE_INT8 : DTYPE_INT4,
                    .wide_inputs = true};
}

static Stored blocks_of_fp8(const Json *block)
{
    Stored stored = stored_as(DTYPE_FP8);
    const Json *rows = json_item(block, 0), *columns = json_item(block, 1);
    if (columns && rows->type == JSON_NUMBER && columns->type == JSON_NUMBER &&
        rows->number * columns->number >= 1)
        stored.bits += dtypes[DTYPE_FP32].bits / (rows->number * columns->number);
    return stored;
}

/* ModelOpt's quant_algo. */
static Stored by_algorithm(const Json *entry)
{
    Stored stored = has_word(entry, "quant_algo", "NVFP4")   ? stored_as(DTYPE_NVFP4)
                    : has_word(entry, "quant_algo", "MXFP4") ? stored_as(DTYPE_MXFP4)
                    : has_word(entry, "quant_algo", "MXFP8") ? stored_as(DTYPE_MXFP8)
                    : has_word(entry, "quant_algo", "W4A") || has_word(entry, "quant_algo", "INT4")
                        ? integers(4, json_number(entry, "group_size", 128), false)
                    : has_word(entry, "quant_algo", "FP8") ? stored_as(DTYPE_FP8)
                    : has_word(entry, "quant_algo", "W8A") || has_word(entry, "quant_algo", "INT8")
                        ? stored_as(DTYPE_INT8)
                        : (Stored){0};
    stored.wide_inputs |= has_word(entry, "quant_algo", "A16");
    return stored;
}

/* One of compressed-tensors' config_groups. */
static Stored by_group(const Json *group)
{
    const Json *weights = json_get(group, "weights");
    double bits = json_number(weights, "num_bits", 0), size = json_number(weights, "group_size", 0);
    Stored stored = integers(bits, size, !json_flag(weights, "symmetric", true));
    if (has_word(weights, "type", "float"))
        stored = bits == 4    ? stored_as(size == 32 ? DTYPE_MXFP4 : DTYPE_NVFP4)
                 : size == 32 ? stored_as(DTYPE_MXFP8)
                              : blocks_of_fp8(json_get(weights, "block_structure"));
    stored.wide_inputs = !json_get(group, "input_activations");
    return stored;
}

/* A 32-bit scale for each 64, or an 8-bit one that has its own for each 256. */
static Stored by_bitsandbytes(const Json *entry)
{
    if (!json_flag(entry, "load_in_4bit", json_flag(entry, "_load_in_4bit", false)))
        return integers(8, 0, false);
    Stored stored = integers(4, 0, false);
    stored.bits +=
        json_flag(entry, "bnb_4bit_use_double_quant", false) ? (8 + 32.0 / 256) / 64 : 32.0 / 64;
    return stored;
}

/* Of the modules that nothing else speaks of; no bits if the method is unknown. */
static Stored by_method(const Json *entry)
{
    if (has_word(entry, "quant_method", "mxfp4"))
        return stored_as(DTYPE_MXFP4);
    if (has_word(entry, "quant_method", "mxfp8"))
        return stored_as(DTYPE_MXFP8);
    if (has_word(entry, "quant_method", "fp8"))
        return blocks_of_fp8(json_get(entry, "weight_block_size"));
    if (has_word(entry, "quant_method", "bitsandbytes") || json_get(entry, "load_in_4bit"))
        return by_bitsandbytes(entry);
    if (json_get(entry, "quant_algo"))
        return by_algorithm(entry);
    return integers(json_number(entry, "bits", json_number(entry, "w_bit", 0)),
                    json_number(entry, "group_size", json_number(entry, "q_group_size", 128)),
                    true);
}

Stored quantization_packing(const Json *quantization)
{
    Stored stored = by_method(quantization);
    if (!stored.bits)
        stored = by_group(json_item(json_get(quantization, "config_groups"), 0));
    double bits = json_number(quantization, "bits", stored.dtype == DTYPE_INT8 ? 8 : 4);
    bool packs = stored.bits && stored.dtype != DTYPE_FP8 && bits >= 1 && bits <= 8;
    return packs ? (Stored){bits, stored.dtype, .wide_inputs = stored.wide_inputs}
                 : (Stored){4, DTYPE_INT4, .wide_inputs = true};
}

typedef struct {
    Model *model;
    bool experts_apart;
    Uses *marked; /* by layer */
    int patterns;
} Quantizer;

static void mark(Quantizer *quantizer, const char *pattern)
{
    Model *model = quantizer->model;
    if (++quantizer->patterns > MOST_PATTERNS / (1 + model->layer_count / 100))
        strings_add_once(&model->warnings,
                         "the quantization names too many modules to read them all");
    else if (!pattern_mark(pattern, model, quantizer->experts_apart, quantizer->marked) &&
             model->warnings.count < 20)
        strings_add_once(&model->warnings,
                         "the quantization's pattern '%.60s' is not understood, and is passed over",
                         pattern);
}

static void mark_everywhere(Quantizer *quantizer, Uses uses)
{
    for (int i = 0; i < quantizer->model->layer_count; i++)
        quantizer->marked[i] |=
            quantizer->model->layers[i].role == ROLE_BLOCK ? uses & BLOCK_USES : uses & ~BLOCK_USES;
}

/* A class's name stands for all the blocks' matrices. */
static void mark_list(Quantizer *quantizer, const Json *list)
{
    for (int i = 0; i < json_count(list); i++) {
        const Json *item = json_item(list, i);
        if (item->type == JSON_STRING && text_equal(item->string, "Linear"))
            mark_everywhere(quantizer, BLOCK_USES);
        else if (item->type == JSON_STRING)
            mark(quantizer, item->string);
    }
}

/* Gives what is marked this type, and clears the marks. Logits that are the embedding stay as it
 * is. */
static void store_marked(Quantizer *quantizer, Stored stored)
{
    Model *model = quantizer->model;
    for (int i = 0; i < model->layer_count; i++) {
        for (WeightUse use = 0; quantizer->marked[i] && use < USE_COUNT; use++)
            if (quantizer->marked[i] >> use & 1 &&
                !(use == USE_LOGITS && model->layers[i].tied_bytes > 0))
                model->storage[i].uses[use] = stored;
        quantizer->marked[i] = 0;
    }
}

static bool sets_experts_apart(const Json *entry)
{
    for (int k = 0; k < COUNT_OF(exclusion_keys); k++) {
        const Json *list = json_get(entry, exclusion_keys[k]);
        for (int i = 0; i < json_count(list); i++)
            if (list->items[i].type == JSON_STRING &&
                pattern_sets_experts_apart(list->items[i].string))
                return true;
    }
    return false;
}

static void exclude(Quantizer *quantizer, const Json *entry)
{
    for (int k = 0; k < COUNT_OF(exclusion_keys); k++)
        mark_list(quantizer, json_get(entry, exclusion_keys[k]));
    const Json *dynamic = json_get(entry, "dynamic"); /* GPTQ's */
    for (int i = 0; i < json_count(dynamic); i++) {
        const char *key = dynamic->items[i].key;
        char *pattern = key && text_starts(key, "-:") ? text_format("re:%s", key + 2) : NULL;
        if (pattern)
            mark(quantizer, pattern);
        free(pattern);
    }
    store_marked(quantizer, (Stored){0});
}

/* Where each module is listed with its own type, the exclusions only repeat what is not listed. */
static bool quantize(Quantizer *quantizer, const Json *entry, const Json *config)
{
    const Json *groups = json_get(entry, "config_groups"),
               *listed = json_get(entry, "quantized_layers");
    Stored usual = by_method(entry);
    bool experts_only =
        has_word(entry, "quant_method", "mxfp4") && quantizer->model->traits & HAS_EXPERTS;
    mark_everywhere(quantizer, experts_only ? 1u << USE_EXPERTS
                                            : BLOCK_USES | (Uses)json_flag(entry, "lm_head", false)
                                                               << USE_LOGITS);
    store_marked(quantizer, usual);
    if (has_word(config, "expert_dtype", "fp4")) {
        mark_everywhere(quantizer, 1u << USE_EXPERTS);
        store_marked(quantizer, stored_as(DTYPE_MXFP4));
    }
    for (int i = 0; i < json_count(listed); i++) {
        if (listed->items[i].key)
            mark(quantizer, listed->items[i].key);
        store_marked(quantizer, by_algorithm(&listed->items[i]));
    }
    if (json_count(listed))
        return true;
    for (int i = 0; i < json_count(groups); i++) {
        mark_list(quantizer, json_get(&groups->items[i], "targets"));
        store_marked(quantizer, by_group(&groups->items[i]));
    }
    exclude(quantizer, entry);
    return usual.bits || json_count(groups);
}

void quantization_apply(const Json *quantization, const Json *config, Model *model)
{
    Quantizer quantizer = {.model = model,
                           .experts_apart = sets_experts_apart(quantization),
                           .marked = NEW(Uses, model->layer_count)};
    model->storage = NEW(Storage, model->layer_count);
    if (!quantize(&quantizer, quantization, config)) {
        strings_add(&model->warnings,
                    "the quantization '%.40s' is unknown, so weights are sized by the precision; "
                    "--weights names a type, and the weight files would be exact",
                    json_string(quantization, "quant_method",
                                json_string(quantization, "quant_algo", "?")));
        free(model->storage);
        model->storage = NULL;
    }
    free(quantizer.marked);
}
