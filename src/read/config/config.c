/* Reads a Hugging Face config.json. */
#include "read/reader.h"

#include "base/alloc.h"
#include "base/text.h"
#include "model/topological_sort.h"
#include "parts/stacks.h"
#include "read/config/layers.h"
#include "read/config/own_families.h"

#include <string.h>

typedef struct {
    const Json *root;
    const char *architecture; /* the first class that it names, or "" */
    int towers;
    Model *model;
    Stacks stacks;
} Config;

static const char EXACT_SOURCES[] = "its folder with the weights, or a capture, would be exact";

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
    {"ChatModel", HEAD_LANGUAGE},
    {"MTModel", HEAD_LANGUAGE},
    {"ForVisionText2Text", HEAD_LANGUAGE},
    {"Decoder", HEAD_LANGUAGE},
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

/* An index into class_endings, or -1. */
static int find_ending(const char *architecture)
{
    for (int i = 0; i < COUNT_OF(class_endings); i++)
        if (text_ends(architecture, class_endings[i].ending))
            return i;
    return -1;
}

/* Without a model_type, the name of the class stands in. */
static char *find_type(const Config *config)
{
    const char *stated = json_string(config->root, "model_type", NULL);
    int ending = find_ending(config->architecture);
    if (stated)
        return text_copy(stated);
    return text_slice(config->architecture,
                      strlen(config->architecture) -
                          (ending < 0 ? 0 : strlen(class_endings[ending].ending)));
}

/* Where an unknown family has these, a chain of like blocks would be no guess at all. */
static bool check_guessable(const Stack *text, Error *error)
{
    static const char *const signs[] = {"is_encoder_decoder", "cross_attention_layers",
                                        "mamba_d_state", "ssm_state_size", "num_hidden_groups"};
    for (int i = 0; !text->known && i < COUNT_OF(signs); i++) {
        const Json *sign = json_get(text->dimensions.own.object, signs[i]);
        if (sign && sign->type != JSON_FALSE)
            return fail(error, "it has %s, so its blocks cannot be guessed", signs[i]);
    }
    return true;
}

/* Whether it has several stacks, and no family says how they are joined. */
static bool is_unknown_whole(const Stacks *stacks)
{
    return family_entry(&stacks->outer, "guessed") && !family_entry(&stacks->outer, "block_parts");
}

static HeadKind find_head(const Config *config, Dimensions *dimensions)
{
    const Stack *text = &config->stacks.stacks[STACK_TEXT];
    int ending = find_ending(config->architecture);
    HeadKind usual = dimensions_get(dimensions, "causal") ? HEAD_LANGUAGE : HEAD_NONE;
    HeadKind head = ending < 0 ? usual : class_endings[ending].head;
    if (ending < 0 && *config->architecture && text->known)
        strings_add(&config->model->warnings, "the head of %.60s is unknown: %s is planned",
                    config->architecture, usual ? "a language model" : "the bare model");
    /* The class of an unknown model does not say what its text model ends in. */
    if (head == HEAD_NONE && (!text->known || is_unknown_whole(&config->stacks)))
        return usual;
    return head == HEAD_PRETRAINING && !dimensions_get(dimensions, "encoder_head") ? usual : head;
}

static bool read_head(const Config *config, Dimensions *dimensions, Error *error)
{
    HeadKind head = find_head(config, dimensions);
    bool predicts_words = head == HEAD_LANGUAGE || head == HEAD_PRETRAINING;
    dimensions_put(dimensions, "predicts_words", predicts_words);
    dimensions_put(dimensions, "answers_questions",
                   text_ends(config->architecture, "ForQuestionAnswering"));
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

static void warn_of_guess(Config *config, StackId id)
{
    Stack *stack = &config->stacks.stacks[id];
    Strings *warnings = &config->model->warnings;
    const char *type = stack_type(&config->stacks, id);
    if (stack->known && !dimensions_get(&stack->dimensions, "guessed"))
        return;
    config->model->guessed = true;
    if (id == STACK_TEXT && !stack->known)
        strings_add(
            warnings,
            "UNKNOWN ARCHITECTURE '%.60s': it is planned as a Llama-like decoder with these "
            "dimensions, so every figure may be wrong; %s",
            *type ? type : "no model_type", EXACT_SOURCES);
    else
        strings_add(warnings, "the shape of the %s %s is partly guessed; %s", stack_names[id],
                    stack_is_tower(id) ? "tower" : "model", EXACT_SOURCES);
}

static void warn_of_defaults(const Stack *stack, Strings *warnings)
{
    char *list = strings_join(&stack->dimensions.assumed, ", ");
    if (*list)
        strings_add_once(warnings, "sizes that the file leaves out take the defaults of %s: %s",
                         stack->family.name, list);
    free(list);
}

static void warn_of_text(Config *config)
{
    Stack *text = &config->stacks.stacks[STACK_TEXT];
    const Json *object = text->dimensions.own.object;
    const Model *model = config->model;
    Strings *warnings = &config->model->warnings;
    int hidden = parts_model_dimension(model, "hidden"),
        heads = parts_model_dimension(model, "heads");
    int head_dim = parts_model_dimension(model, "head_dim");
    if (text->known && !*stack_type(&config->stacks, STACK_TEXT))
        strings_add(warnings, "the file has no model_type; from its keys it is taken to be %s",
                    text->family.name);
    if (heads && hidden % heads && head_dim == hidden / heads && !json_get(object, "head_dim"))
        strings_add(warnings,
                    "%d heads do not divide the hidden size of %d: each is taken to be %d wide",
                    heads, hidden, head_dim);
    if (parts_model_include(model, &cross_part) && !parts_model_dimension(model, "source_width"))
        strings_add(warnings, "cross-attention reads an encoder that is not in this model; its "
                              "output is taken to be as long as the text");
    if (json_number(object, "num_nextn_predict_layers", 0) > 0)
        strings_add(warnings, "the multi-token prediction layers are left out");
}

static void describe(Config *config)
{
    Model *model = config->model;
    for (StackId id = 0; id < STACK_COUNT; id++) {
        const Stack *stack = &config->stacks.stacks[id];
        if (stack->present && stack_is_tower(id))
            model->traits |= HAS_TOWERS;
        if (!stack->present || (stack_is_tower(id) && config->towers == TOWERS_OFF))
            continue;
        warn_of_guess(config, id);
        warn_of_defaults(stack, &model->warnings);
    }
    if (model->traits & HAS_TOWERS && config->towers == TOWERS_OFF)
        strings_add(&model->warnings, "towers is off, so only the text model is planned, without "
                                      "the vision or audio encoder");
    warn_of_text(config);
    model->usual.optimizer = OPTIMIZER_ADAM;
    model->usual.precision = DTYPE_BF16;
}

/* A tower of which not even the sizes can be found is no reason to refuse the rest. */
static void drop_unreadable_towers(Config *config)
{
    static const char *const sizes[] = {"blocks", "hidden", "heads", "ffn", "length", "tokens"};
    for (StackId id = STACK_VISION; id < STACK_COUNT; id++) {
        Stack *tower = &config->stacks.stacks[id];
        if (!tower->present || (tower->known && !dimensions_get(&tower->dimensions, "guessed")))
            continue;
        for (int i = 0; i < COUNT_OF(sizes); i++)
            dimensions_get(&tower->dimensions, sizes[i]);
        if (!tower->dimensions.failed)
            continue;
        tower->present = tower->dimensions.failed = false;
        config->model->guessed = true;
        strings_add(&config->model->warnings, "the %s tower is unknown, and is left out; %s",
                    stack_names[id], EXACT_SOURCES);
    }
}

static bool is_read(const Stacks *stacks, const Json *object)
{
    for (StackId id = 0; id < STACK_COUNT; id++)
        if (stacks->stacks[id].dimensions.own.object == object)
            return true;
    return false;
}

/* In a model of an unknown kind, each object with a model_type is probably some part of it. */
static void warn_of_unread(Config *config)
{
    const Stacks *stacks = &config->stacks;
    for (int i = 0; is_unknown_whole(stacks) && i < json_count(config->root); i++) {
        const Json *object = json_item(config->root, i);
        if (json_get(object, "model_type") && !is_read(stacks, object)) {
            config->model->guessed = true;
            strings_add(&config->model->warnings, "%.60s is unknown, and is left out; %s",
                        object->key, EXACT_SOURCES);
        }
    }
}

static bool fail_in_stack(const Stacks *stacks, Error *error)
{
    StackId id = STACK_COUNT - 1;
    while (id != STACK_TEXT && !stacks->stacks[id].dimensions.failed)
        id--;
    const Stack *stack = &stacks->stacks[id];
    if (!stack->known && id == STACK_TEXT && error) {
        Error cause = *error;
        return fail(error,
                    "unknown architecture '%.60s': %s; open its folder with the weights or a "
                    "capture, or add its family as stagecut-families(5) tells",
                    stack_type(stacks, id), cause.message);
    }
    const Json *object = stack->dimensions.own.object;
    return stack_is_nested(stack) && fail_at(error, "%s", object ? object->key : stack_names[id]);
}

static bool build_model(Config *config, Error *error)
{
    Stack *text = &config->stacks.stacks[STACK_TEXT];
    Dimensions *dimensions = &text->dimensions;
    drop_unreadable_towers(config);
    /* What defines a model is missed first. */
    bool ok = check_guessable(text, error) && dimensions_get(dimensions, "blocks") &&
              dimensions_get(dimensions, "hidden") && read_head(config, dimensions, error) &&
              config_add_layers(config->model, &config->stacks, config->towers);
    if (!ok)
        return fail_in_stack(&config->stacks, error);
    describe(config);
    warn_of_unread(config);
    return true;
}

static bool read_model(const Reading *reading, const Json *root, const FamilyTable *table,
                       Error *error)
{
    const Json *class = json_item(json_get(root, "architectures"), 0);
    Config config = {.root = root,
                     .architecture = class && class->type == JSON_STRING ? class->string : "",
                     .towers = reading->settings->towers,
                     .model = reading->model};
    char *type = find_type(&config);
    config.stacks = (Stacks){.table = table,
                             .root = root,
                             .type = type,
                             .causal_lm = text_ends(config.architecture, "ForCausalLM"),
                             .encoder_only = text_ends(config.architecture, "EncoderModel")};
    stacks_find(&config.stacks, error);
    bool ok = build_model(&config, error) || fail_at(error, "%s", reading->name);
    if (ok)
        own_families_keep(&config.stacks, &reading->model->config);
    stacks_free(&config.stacks);
    free(type);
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
    OwnFamilies families = {0};
    bool ok = own_families_load(&families, reading->name, root, error) &&
              read_model(reading, root, &families.table, error);
    own_families_free(&families);
    json_free(root);
    return ok && model_finish(reading->model, reading->name, error);
}

const Reader config_reader = {.name = "config",
                              .description = "Hugging Face config.json",
                              .recognises = recognises,
                              .read = read_config};
