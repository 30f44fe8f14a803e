#include "base/rule.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MAX_DEPTH = 64 };

typedef struct {
    const char *rest;
    RuleLookup *lookup;
    RuleKeyLookup *key_lookup;
    void *context;
    bool checks; /* every name is looked up, and must be known */
    bool failed;
    Error *error;
    int depth;
} RuleParser;

/* Each function below takes `live`, which is false in a part whose value will not be used. */
static double choice(RuleParser *parser, bool live);

bool rule_holds(double value)
{
    return value != 0 && !isnan(value);
}

static bool take(RuleParser *parser, const char *symbol)
{
    parser->rest = text_skip_space(parser->rest);
    if (!text_starts(parser->rest, symbol))
        return false;
    parser->rest += strlen(symbol);
    return true;
}

static double refuse(RuleParser *parser, const char *expected)
{
    const char *rest = text_skip_space(parser->rest);
    if (!parser->failed)
        error_set(parser->error, STATUS_BAD_INPUT, "expected %s %s", expected,
                  *rest ? label_of("before '%.20s'", rest).text : "at the end");
    parser->failed = true;
    parser->rest = "";
    return NAN;
}

static void expect(RuleParser *parser, const char *symbol)
{
    if (!take(parser, symbol))
        refuse(parser, label_of("'%s'", symbol).text);
}

static int word_length(const char *text)
{
    int length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] == '.')
        length++;
    return length;
}

static void add_to_path(RuleKey *key, const char *text, int length)
{
    size_t used = strlen(key->path);
    snprintf(key->path + used, sizeof key->path - used, "%.*s", length, text);
}

static void read_path(RuleParser *parser, bool live, RuleKey *key)
{
    parser->rest = text_skip_space(parser->rest);
    if (*parser->rest != '.' || word_length(parser->rest) < 2)
        refuse(parser, "a key, such as .hidden_size,");
    for (;;) {
        int length = word_length(parser->rest);
        add_to_path(key, parser->rest, length);
        parser->rest += length;
        if (*parser->rest != '[')
            return;
        parser->rest++;
        Label subscript = label_of("[%.0f]", choice(parser, live));
        add_to_path(key, subscript.text, (int)strlen(subscript.text));
        expect(parser, "]");
    }
}

static void read_words(RuleParser *parser, RuleKey *key)
{
    expect(parser, "'");
    int length = (int)strcspn(parser->rest, "'");
    if (length >= (int)sizeof key->words)
        refuse(parser, "fewer words");
    else
        parser->rest += snprintf(key->words, sizeof key->words, "%.*s", length, parser->rest);
    expect(parser, "'");
}

static double operand(RuleParser *parser, bool live);

static double key_operand(RuleParser *parser, bool live, KeyTest test)
{
    RuleKey key = {.test = test};
    read_path(parser, live, &key);
    if (test == KEY_COUNT) {
        expect(parser, ")");
    } else if (take(parser, "is ")) {
        key.test = KEY_IS;
        read_words(parser, &key);
    } else if (take(parser, "has ")) {
        key.test = KEY_HAS;
        key.number = operand(parser, live);
    }
    return live && parser->key_lookup ? parser->key_lookup(parser->context, &key) : NAN;
}

static double extreme(RuleParser *parser, bool live, double (*pick)(double, double))
{
    double first = choice(parser, live);
    expect(parser, ",");
    double second = choice(parser, live);
    expect(parser, ")");
    return isnan(first + second) ? NAN : pick(first, second);
}

static double word_operand(RuleParser *parser, bool live)
{
    int length = word_length(parser->rest);
    if (!length)
        return refuse(parser, "a number, a name or a key");
    Label word = label_of("%.*s", length, parser->rest);
    double value = NAN;
    if (isdigit((unsigned char)word.text[0])) {
        if (!parse_number(word.text, &value, NULL))
            return refuse(parser, "a number");
    } else if (parser->lookup && (live || parser->checks)) {
        value = parser->lookup(parser->context, word.text);
        if (parser->checks && isnan(value) && !parser->failed)
            parser->failed = !fail(parser->error, "no rule is called '%s'", word.text);
    }
    parser->rest += length;
    return value;
}

static double primary(RuleParser *parser, bool live)
{
    if (take(parser, "!"))
        return !rule_holds(operand(parser, live));
    if (take(parser, "(")) {
        double value = choice(parser, live);
        expect(parser, ")");
        return value;
    }
    if (take(parser, "count("))
        return key_operand(parser, live, KEY_COUNT);
    if (take(parser, "min("))
        return extreme(parser, live, fmin);
    if (take(parser, "max("))
        return extreme(parser, live, fmax);
    return *parser->rest == '.' ? key_operand(parser, live, KEY_VALUE) : word_operand(parser, live);
}

static double operand(RuleParser *parser, bool live)
{
    parser->depth++;
    double value =
        parser->depth > MAX_DEPTH ? refuse(parser, "less nesting") : primary(parser, live);
    parser->depth--;
    return value;
}

static double apply(char symbol, double a, double b)
{
    switch (symbol) {
    case '?':
        return isnan(a) ? b : a;
    case '|':
        return rule_holds(a) || (isnan(b) && !isnan(a)) ? a : b;
    case '&':
        return rule_holds(a) && rule_holds(b);
    case '<':
        return a < b;
    case '=':
        return a == b;
    case '+':
        return a + b;
    case '-':
        return a - b;
    case '*':
        return a * b;
    case '/':
        return floor(a / b);
    default:
        return fmod(a, b);
    }
}

/* Whether the left operand alone gives the result. */
static bool decides(char symbol, double left)
{
    if (symbol == '?')
        return !isnan(left);
    return rule_holds(left) ? symbol == '|' : symbol == '&';
}

/* Takes the operators of level `least` and above. */
static double operation(RuleParser *parser, int least, bool live)
{
    static const struct {
        const char *symbol;
        int level;
    } operators[] = {{"??", 0}, {"|", 1}, {"&", 2}, {"<", 3}, {"=", 3},
                     {"+", 4},  {"-", 4}, {"*", 5}, {"/", 5}, {"%", 5}};
    double value = operand(parser, live);
    for (int i = 0; i < COUNT_OF(operators); i++) {
        if (operators[i].level < least || !take(parser, operators[i].symbol))
            continue;
        char symbol = operators[i].symbol[0];
        bool needed = live && !decides(symbol, value);
        value = apply(symbol, value, operation(parser, operators[i].level + 1, needed));
        i = -1;
    }
    return value;
}

static double choice(RuleParser *parser, bool live)
{
    double value = operation(parser, 0, live);
    if (!take(parser, "?"))
        return value;
    bool holds = rule_holds(value);
    parser->depth++;
    double then = choice(parser, live && holds);
    expect(parser, ":");
    double otherwise = choice(parser, live && !holds);
    parser->depth--;
    return holds ? then : otherwise;
}

static double whole_rule(RuleParser *parser)
{
    double value = choice(parser, true);
    if (*text_skip_space(parser->rest))
        refuse(parser, "an operator");
    return parser->failed ? NAN : value;
}

double rule_value_with_keys(const char *rule, RuleLookup *lookup, RuleKeyLookup *key_lookup,
                            void *context)
{
    return whole_rule(&(RuleParser){
        .rest = rule, .lookup = lookup, .key_lookup = key_lookup, .context = context});
}

double rule_value(const char *rule, RuleLookup *lookup, void *context)
{
    return rule_value_with_keys(rule, lookup, NULL, context);
}

bool rule_check(const char *rule, RuleLookup *lookup, void *context, Error *error)
{
    RuleParser parser = {
        .rest = rule, .lookup = lookup, .context = context, .checks = true, .error = error};
    whole_rule(&parser);
    return !parser.failed;
}
