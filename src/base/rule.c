#include "base/rule.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

typedef struct {
    const char *rest;
    RuleLookup *lookup;
    void *context;
} Parser;

/* Each function below takes `live`, which is false in a part whose value will not be used. */
static double choice(Parser *parser, bool live);

bool rule_holds(double value)
{
    return value != 0 && !isnan(value);
}

static bool take(Parser *parser, const char *symbol)
{
    parser->rest = text_skip_space(parser->rest);
    if (!text_starts(parser->rest, symbol))
        return false;
    parser->rest += strlen(symbol);
    return true;
}

static double operand(Parser *parser, bool live)
{
    if (take(parser, "!"))
        return !rule_holds(operand(parser, live));
    if (take(parser, "(")) {
        double value = choice(parser, live);
        return take(parser, ")") ? value : NAN;
    }
    int length = (int)strspn(parser->rest, "._abcdefghijklmnopqrstuvwxyz0123456789");
    Label word = label_of("%.*s", length, parser->rest);
    parser->rest += length;
    if (isdigit((unsigned char)word.text[0]))
        return strtod(word.text, NULL);
    return live && length ? parser->lookup(parser->context, word.text) : NAN;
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

/* Takes the operators of level `least` and above. */
static double operation(Parser *parser, int least, bool live)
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
        bool decided = symbol == '?' ? !isnan(value) : symbol == '|' && rule_holds(value);
        value = apply(symbol, value, operation(parser, operators[i].level + 1, live && !decided));
        i = -1;
    }
    return value;
}

static double choice(Parser *parser, bool live)
{
    double value = operation(parser, 0, live);
    if (!take(parser, "?"))
        return value;
    bool holds = rule_holds(value);
    double then = choice(parser, live && holds);
    if (!take(parser, ":"))
        return NAN;
    double otherwise = choice(parser, live && !holds);
    return holds ? then : otherwise;
}

double rule_value(const char *rule, RuleLookup *lookup, void *context)
{
    Parser parser = {rule, lookup, context};
    double value = choice(&parser, true);
    return *text_skip_space(parser.rest) ? NAN : value;
}
