/* Reads a Hugging Face config.json. */
#include "read/reader.h"

#include "base/alloc.h"
#include "base/text.h"
#include "read/config/dimensions.h"
#include "read/config/layers.h"

#include <string.h>

typedef struct {
    const Json *root;
    const Json *text;         /* `root`, or the text model within it */
    const char *architecture; /* the first class that it names, or "" */
    Model *model;
} Config;

typedef enum {
    HEAD_NONE,        /* the bare model, with its final norm or pooler */
    HEAD_LANGUAGE,    /* a logit for each word of the vocabulary, at each token */
    HEAD_PRETRAINING, /* that, the pooler, and BERT's two next-sentence labels */
    HEAD_SEQUENCE,    /* a logit for each label, for each sample */
    HEAD_TOKEN,       /* the same for each token */
} HeadKind;

/* How the name of a class tells its head. The first that matches counts. */
static const struct {
    const char *ending;
    HeadKind head;
} class_endings[] = {
    {"ForCausalLM", HEAD_LANGUAGE},
    {"ForConditionalGeneration", HEAD_LANGUAGE},
    {"ForMaskedLM", HEAD_LANGUAGE},
    {"LMHeadModel", HEAD_LANGUAGE},
    {"ForPreTraining", HEAD_PRETRAINING},
    {"ForSequenceClassification", HEAD_SEQUENCE},
    {"ForTokenClassification", HEAD_TOKEN},
    {"ForQuestionAnswering", HEAD_TOKEN},
    {"Model", HEAD_NONE},
};

static const char *find_config(const char *text)
{
    static const char *const keys[] = {"\"model_type\"", "\"architectures\"",
                                       "\"num_hidden_layers\"", "\"hidden_size\"", "\"n_layer\""};
    const char *start = NULL;
    for (int i = 0; i < COUNT_OF(keys) && !start; i++)
        start = reading_find_json(text, keys[i]);
    /* print(model.config) puts its class before the brace. */
    const char *class_end = strstr(text, "Config {");
    if (class_end && (!start || class_end < start) && strstr(class_end, keys[0]))
        return strchr(class_end, '{');
    return start;
}

static bool recognises(const char *text)
{
    return find_config(text) != NULL;
}

static const Json *text_model(const Json *root)
{
    static const char *const keys[] = {"text_config", "llm_config", "language_config"};
    for (int i = 0; i < COUNT_OF(keys); i++) {
        const Json *text = json_get(root, keys[i]);
        if (text && text->type == JSON_OBJECT)
            return text;
    }
    return root;
}

static bool is_multimodal(const Config *config)
{
    return config->text != config->root || json_get(config->root, "vision_config");
}

/* An index into class_endings, or -1. */
static int find_ending(const char *architecture)
{
    for (int i = 0; i < COUNT_OF(class_endings); i++)
        if (text_ends(architecture, class_endings[i].ending))
            return i;
    return -1;
}

static Family find_family(const Config *config)
{
    const char *stated =
        json_string(config->text, "model_type", json_string(config->root, "model_type", NULL));
    int ending = find_ending(config->architecture);
    char *type = stated ? text_copy(stated)
                        : text_slice(config->architecture,
                                     strlen(config->architecture) -
                                         (ending < 0 ? 0 : strlen(class_endings[ending].ending)));
    Family family = *type ? family_of_type(type) : family_of_keys(config->text);
    if (!family.known)
        strings_add(
            &config->model->warnings,
            "UNKNOWN ARCHITECTURE '%.60s': it is planned as a Llama-like decoder with these "
            "dimensions, so every figure may be wrong; check the parameter count",
            *type ? type : "no model_type");
    else if (!*type)
        strings_add(&config->model->warnings,
                    "the file has no model_type; from its keys it is taken to be %s", family.name);
    free(type);
    return family;
}

static bool check_supported(const Config *config, Error *error)
{
    /* Their layers are not one chain of attention blocks, so a guess would be no use. */
    static const char *const signs[] = {
        "is_encoder_decoder", "add_cross_attention",     "cross_attention_layers", "mamba_d_state",
        "ssm_state_size",     "full_attention_interval", "num_hidden_groups"};
    for (int i = 0; i < COUNT_OF(signs); i++) {
        const Json *sign = json_get(config->text, signs[i]);
        if (sign && sign->type != JSON_FALSE)
            return fail(error,
                        "%s: this architecture is not supported; only a chain of "
                        "self-attention blocks is",
                        signs[i]);
    }
    return true;
}

static HeadKind find_head(const Config *config, Dimensions *dimensions)
{
    bool known = dimensions->family->known;
    int ending = find_ending(config->architecture);
    HeadKind usual = dimensions_get(dimensions, "causal") ? HEAD_LANGUAGE : HEAD_NONE;
    HeadKind head = ending < 0 ? usual : class_endings[ending].head;
    if (ending < 0 && *config->architecture && known)
        strings_add(&config->model->warnings, "the head of %.60s is unknown: %s is planned",
                    config->architecture, usual ? "a language model" : "the bare model");
    /* The class of a multimodal or unknown model does not say what its text model ends in. */
    if (head == HEAD_NONE && (config->text != config->root || !known))
        return usual;
    return head == HEAD_PRETRAINING && !dimensions_get(dimensions, "encoder_head") ? usual : head;
}

static bool read_head(const Config *config, Dimensions *dimensions, Error *error)
{
    HeadKind head = find_head(config, dimensions);
    bool predicts_words = head == HEAD_LANGUAGE || head == HEAD_PRETRAINING;
    dimensions_put(dimensions, "predicts_words", predicts_words);
    dimensions_put(dimensions, "per_token", head == HEAD_LANGUAGE || head == HEAD_TOKEN);
    if (!predicts_words)
        dimensions_put(dimensions, "tied", false);
    if (head == HEAD_NONE || head == HEAD_LANGUAGE)
        return true;
    int named = json_count(json_get(config->root, "id2label")), labels;
    double stated = json_number(config->root, "num_labels", named ? named : 2);
    if (!parse_count(format_exact(head == HEAD_PRETRAINING ? 2 : stated).text, 1, 1 << 24, &labels,
                     error))
        return fail_at(error, "num_labels");
    dimensions_put(dimensions, "labels", labels);
    return true;
}

static void warn_left_out(const Config *config, Dimensions *dimensions)
{
    const Strings *assumed = &dimensions->assumed;
    int hidden = dimensions_get(dimensions, "hidden"), heads = dimensions_get(dimensions, "heads");
    Strings *warnings = &config->model->warnings;
    if (is_multimodal(config))
        strings_add(warnings, "this model is multimodal: only its text tower is planned, without "
                              "the vision or audio encoder");
    if (assumed->count) {
        char *list = strings_join(assumed, ", ");
        strings_add(warnings, "sizes that the file leaves out take the defaults of %s: %s",
                    dimensions->family->name, list);
        free(list);
    }
    if (hidden % heads && !dimensions_get(dimensions, "kv_rank") &&
        !json_get(config->text, "head_dim"))
        strings_add(warnings,
                    "%d heads do not divide the hidden size of %d: each is taken to be %d wide",
                    heads, hidden, dimensions_get(dimensions, "head_dim"));
    if (json_number(config->text, "num_nextn_predict_layers", 0) > 0)
        strings_add(warnings, "the multi-token prediction layers are left out");
}

static bool read_model(const Json *root, Model *model, Error *error)
{
    const Json *class = json_item(json_get(root, "architectures"), 0);
    Config config = {.root = root,
                     .text = text_model(root),
                     .architecture = class && class->type == JSON_STRING ? class->string : "",
                     .model = model};
    Family family = find_family(&config);
    Dimensions dimensions = {.family = &family, .root = root, .text = config.text, .error = error};
    /* What defines a model is missed first. */
    bool ok = check_supported(&config, error) && dimensions_get(&dimensions, "blocks") &&
              dimensions_get(&dimensions, "hidden") && dimensions_get(&dimensions, "heads") &&
              read_head(&config, &dimensions, error) &&
              config_add_layers(model, &dimensions, is_multimodal(&config));
    if (ok) {
        warn_left_out(&config, &dimensions);
        model->guessed = !family.known;
        model->usual.optimizer = OPTIMIZER_ADAM;
        model->usual.precision = DTYPE_BF16;
    } else if (!family.known) {
        error_prefix(error, "unknown architecture '%.60s'", json_string(root, "model_type", "?"));
    } else if (config.text != root) {
        error_prefix(error, "%s", config.text->key);
    }
    dimensions_free(&dimensions);
    family_free(&family);
    return ok;
}

static bool read_config(Reading *reading, Error *error)
{
    const char *start = find_config(reading->text), *end;
    Json *root = json_parse(reading->name, reading->text, start, &end, error);
    if (!root)
        return false;
    reading_keep_only(reading, start, end);
    reading->model->config = text_slice(start, end - start);
    bool ok = read_model(root, reading->model, error) || fail_at(error, "%s", reading->name);
    json_free(root);
    return ok && model_finish(reading->model, reading->name, error);
}

const Reader config_reader = {.name = "config",
                              .description = "Hugging Face config.json",
                              .recognises = recognises,
                              .read = read_config};
