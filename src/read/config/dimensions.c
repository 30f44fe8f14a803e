#include "read/config/dimensions.h"

#include "base/alloc.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

enum { MAX_SIZE = 1 << 24, MAX_BLOCKS = 4096, MAX_DEPTH = 64, ANY_BLOCK = -1, NO_BLOCK = -2 };

/* What a value came from, for messages. */
typedef struct {
    bool by_block;
    Label keys[KEY_BAD]; /* by KeyState: the last that was given or defaulted, else the first */
} Sources;

struct RuleResult {
    char *name;
    const char *rule;
    const Dimension *dimension; /* NULL for a rule that only serves others */
    double value;
    int block;    /* that it holds for */
    bool pending; /* it is being worked out */
    Sources sources;
};

typedef struct {
    Dimensions *dimensions;
    Sources sources;
} Evaluation;

static const Dimension stack_dimensions[] = {
    {"blocks", DIMENSION_DEFINING, MAX_BLOCKS},
    {"length", DIMENSION_COUNT},
    {"tokens", DIMENSION_COUNT},
    {"beside_text", DIMENSION_FLAG},
    {"omitted", DIMENSION_FLAG},
    {"optional", DIMENSION_FLAG},
    {"guessed", DIMENSION_FLAG},
    {"ordinary", DIMENSION_FLAG},
    {"borrows", DIMENSION_FLAG},
    {"borrowed_kind", DIMENSION_COUNT},
    {"embedding_carries", DIMENSION_COUNT},
    {"block_carries", DIMENSION_COUNT},
    {"carries_source", DIMENSION_FLAG},
    {"text_hidden", DIMENSION_COUNT},
    {"answers_questions", DIMENSION_FLAG},
    {"causal_lm", DIMENSION_FLAG},
};

/* A part's dimension, or one that the reader asks for; NULL if there is none of this name. */
static const Dimension *find_dimension(const char *name)
{
    for (int d = 0; d < COUNT_OF(stack_dimensions); d++)
        if (text_equal(stack_dimensions[d].name, name))
            return &stack_dimensions[d];
    return part_dimension_find(name);
}

bool dimensions_predefined(const char *name)
{
    return text_equal(name, "block") || find_dimension(name);
}

static void note_key(Sources *sources, KeyState state, const char *key)
{
    if (*key && (state <= KEY_DEFAULTED || !sources->keys[state].text[0]))
        sources->keys[state] = label_of("%s", key);
}

static double look_up_key(void *context, const RuleKey *key)
{
    Evaluation *evaluation = context;
    Dimensions *dimensions = evaluation->dimensions;
    if (dimensions->failed)
        return NAN;
    bool outer = key->path[1] == '.';
    const char *path = key->path + outer;
    KeyAnswer answer =
        keys_answer(outer ? dimensions->outer : dimensions->own, path, key, dimensions->error);
    if (answer.state == KEY_BAD)
        dimensions->failed = true;
    else
        note_key(&evaluation->sources, answer.state, path + 1);
    return answer.value;
}

static const RuleResult *result_of(Dimensions *dimensions, const char *name);

static double look_up(void *context, const char *name)
{
    Evaluation *evaluation = context;
    if (text_equal(name, "block")) {
        evaluation->sources.by_block = true;
        return evaluation->dimensions->block;
    }
    const RuleResult *result = result_of(evaluation->dimensions, name);
    evaluation->sources.by_block |= result->sources.by_block;
    for (KeyState state = 0; !result->dimension && state < KEY_BAD; state++)
        note_key(&evaluation->sources, state, result->sources.keys[state].text);
    return result->value;
}

static bool check_size(const Dimensions *dimensions, const Dimension *dimension,
                       const Sources *sources, double value)
{
    const char *given = sources->keys[KEY_GIVEN].text, *null = sources->keys[KEY_NULL].text;
    const char *absent = sources->keys[KEY_ABSENT].text;
    const char *defaulted = sources->keys[KEY_DEFAULTED].text;
    int least = dimension->kind != DIMENSION_COUNT;
    int most = dimension->most ? dimension->most : MAX_SIZE;
    bool nested = dimensions->own.object != dimensions->outer.object;
    if (*null && (isnan(value) || (*defaulted && dimension->kind == DIMENSION_DEFINING)))
        return fail(dimensions->error,
                    "%s is null or NaN, and must be a whole number from %d to %d", null, least,
                    most);
    if (*defaulted && dimension->kind == DIMENSION_DEFINING && !nested)
        return fail(dimensions->error, "%s is missing", defaulted);
    if (isnan(value) && *absent)
        return fail(dimensions->error, "%s is missing", absent);
    return (value >= least && value <= most && value == floor(value)) ||
           fail(dimensions->error, "%s: %g is not a whole number from %d to %d",
                *given ? given : dimension->name, value, least, most);
}

static int checked(Dimensions *dimensions, const Dimension *dimension, const Sources *sources,
                   double value)
{
    if (dimensions->failed || dimension->kind == DIMENSION_FLAG)
        return !dimensions->failed && rule_holds(value);
    /* A null turns off what a default would turn on. */
    if (dimension->kind == DIMENSION_COUNT && isnan(value) && sources->keys[KEY_NULL].text[0])
        return 0;
    dimensions->failed = !check_size(dimensions, dimension, sources, value);
    if (dimensions->failed)
        return 0;
    const char *defaulted = sources->keys[KEY_DEFAULTED].text;
    if (*defaulted && dimension->kind != DIMENSION_COUNT) {
        const char *usual = family_entry(dimensions->own.family, label_of(".%s", defaulted).text);
        if (usual)
            strings_add_once(&dimensions->assumed, "%s %s", defaulted, usual);
    }
    return (int)value;
}

static double evaluate(Dimensions *dimensions, const Dimension *dimension, const char *rule,
                       Sources *sources)
{
    Evaluation evaluation = {.dimensions = dimensions};
    dimensions->depth++;
    double value = rule ? rule_value_with_keys(rule, look_up, look_up_key, &evaluation) : 0;
    dimensions->depth--;
    *sources = evaluation.sources;
    return dimension ? checked(dimensions, dimension, sources, value) : value;
}

static int result_index(Dimensions *dimensions, const char *name)
{
    int index = names_find(&dimensions->index, name);
    if (index >= 0)
        return index;
    APPEND(dimensions->results, dimensions->result_count,
           (RuleResult){.name = text_copy(name),
                        .rule = family_entry(dimensions->own.family, name),
                        .dimension = find_dimension(name),
                        .block = NO_BLOCK});
    index = dimensions->result_count - 1;
    return names_add(&dimensions->index, dimensions->results[index].name, index);
}

static bool can_evaluate(const Dimensions *dimensions, const RuleResult *result)
{
    const char *cause = result->pending                       ? "its rule needs itself"
                        : dimensions->depth > MAX_DEPTH       ? "too many rules need each other"
                        : !result->rule && !result->dimension ? "there is no such rule"
                                                              : NULL;
    return !cause || fail(dimensions->error, "family %s: %s: %s", dimensions->own.family->name,
                          result->name, cause);
}

/* It lasts until the next is asked for. */
static const RuleResult *result_of(Dimensions *dimensions, const char *name)
{
    static const RuleResult nothing = {0};
    int index = result_index(dimensions, name);
    RuleResult *result = &dimensions->results[index];
    if (!dimensions->failed && (result->block == ANY_BLOCK || result->block == dimensions->block))
        return result;
    dimensions->failed = dimensions->failed || !can_evaluate(dimensions, result);
    if (dimensions->failed)
        return &nothing;
    result->pending = true;
    Sources sources;
    double value = evaluate(dimensions, result->dimension, result->rule, &sources);
    result = &dimensions->results[index];
    result->pending = false;
    result->value = value;
    result->sources = sources;
    result->block = sources.by_block ? dimensions->block : ANY_BLOCK;
    return result;
}

int dimensions_get(Dimensions *dimensions, const char *name)
{
    return (int)result_of(dimensions, name)->value;
}

int dimensions_apply(Dimensions *dimensions, const Dimension *dimension, const char *rule)
{
    Sources sources;
    return (int)evaluate(dimensions, dimension, rule, &sources);
}

bool dimensions_hold(Dimensions *dimensions, const char *condition)
{
    return dimensions_apply(dimensions, &(Dimension){"if", DIMENSION_FLAG}, condition);
}

void dimensions_put(Dimensions *dimensions, const char *name, int value)
{
    int index = result_index(dimensions, name);
    dimensions->results[index].value = value;
    dimensions->results[index].block = ANY_BLOCK;
}

void dimensions_free(Dimensions *dimensions)
{
    for (int i = 0; i < dimensions->result_count; i++)
        free(dimensions->results[i].name);
    free(dimensions->results);
    names_free(&dimensions->index);
    strings_free(&dimensions->assumed);
}
