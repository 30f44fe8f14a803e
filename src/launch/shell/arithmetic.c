/* The shell's integer expressions. They wrap around at 64 bits, as bash's do. */
#include "launch/shell/shell.h"

#include "base/alloc.h"

#include <ctype.h>
#include <string.h>

typedef long long Integer;
typedef unsigned long long Bits;

typedef struct {
    Script *shell;
    Traced rest;
    int unknown;
    int idle; /* above 0 in an operand whose value is not wanted */
    bool malformed;
} Sum;

static const struct {
    const char *symbol;
    int precedence;
} operators[] = {
    {"||", 1}, {"&&", 2},  {"==", 6}, {"!=", 6}, {"<=", 7}, {">=", 7}, {"<<", 8},
    {">>", 8}, {"**", 11}, {"|", 3},  {"^", 4},  {"&", 5},  {"<", 7},  {">", 7},
    {"+", 9},  {"-", 9},   {"*", 10}, {"/", 10}, {"%", 10},
};

static Integer expression(Sum *sum);

static bool sees(Sum *sum, const char *symbol)
{
    sum->rest = traced_trimmed(sum->rest);
    return traced_is(traced_slice(sum->rest, 0, strlen(symbol)), symbol);
}

static bool take(Sum *sum, const char *symbol)
{
    if (!sees(sum, symbol))
        return false;
    sum->rest = traced_from(sum->rest, strlen(symbol));
    return true;
}

static void depend(Sum *sum, int unknown)
{
    if (!sum->unknown && !sum->idle)
        sum->unknown = unknown;
}

static Integer power(Bits base, Bits exponent)
{
    Bits result = 1;
    for (; exponent; exponent >>= 1, base *= base)
        result *= exponent & 1 ? base : 1;
    return result;
}

static Integer divide(Sum *sum, Integer a, Integer b, bool remainder)
{
    if (b == 0)
        sum->malformed |= !sum->idle && !sum->unknown;
    if (b == 0 || b == -1)
        return remainder ? 0 : -(Bits)a;
    return remainder ? a % b : a / b;
}

static Integer apply(Sum *sum, const char *symbol, Integer a, Integer b)
{
    bool doubled = symbol[1] == symbol[0], or_equal = symbol[1] == '=';
    switch (symbol[0]) {
    case '|':
        return doubled ? a || b : a | b;
    case '&':
        return doubled ? a && b : a & b;
    case '^':
        return a ^ b;
    case '=':
        return a == b;
    case '!':
        return a != b;
    case '<':
        return doubled ? (Integer)((Bits)a << (b & 63)) : a < b || (or_equal && a == b);
    case '>':
        return doubled ? a >> (b & 63) : a > b || (or_equal && a == b);
    case '+':
        return (Bits)a + b;
    case '-':
        return (Bits)a - b;
    case '*':
        return doubled ? power(a, b) : (Integer)((Bits)a * b);
    default:
        return divide(sum, a, b, symbol[0] == '%');
    }
}

static Integer read_variable(Sum *sum, Traced name)
{
    if (sum->idle)
        return 0;
    Script *shell = sum->shell;
    Traced digits = arithmetic_value(shell, parameter_value(shell, name, EXPAND_WORD));
    depend(sum, traced_unknown(digits));
    return strtoll(shell_string(shell, digits), NULL, 10);
}

static Integer store(Sum *sum, Traced name, Integer value)
{
    Script *shell = sum->shell;
    if (!sum->idle)
        variable_set(shell, shell_string(shell, name), shell_number(shell, value, sum->unknown));
    return value;
}

static Integer variable(Sum *sum, int step_first)
{
    static const char *const updates[] = {"+=", "-=", "*=", "/=", "%="};
    int length = name_length(sum->rest);
    if (traced_at(sum->rest, length) == '[')
        length = MAX(length, traced_find(sum->rest, ']') + 1);
    Traced name = traced_slice(sum->rest, 0, length);
    sum->rest = traced_from(sum->rest, length);
    if (!sees(sum, "==") && take(sum, "="))
        return store(sum, name, expression(sum));
    Integer value = read_variable(sum, name);
    if (step_first)
        return store(sum, name, (Bits)value + step_first);
    for (int i = 0; i < COUNT_OF(updates); i++)
        if (take(sum, updates[i]))
            return store(sum, name, apply(sum, updates[i], value, expression(sum)));
    if (take(sum, "++"))
        store(sum, name, (Bits)value + 1);
    else if (take(sum, "--"))
        store(sum, name, (Bits)value - 1);
    return value;
}

static Integer number(Sum *sum)
{
    int base = take(sum, "10#") ? 10 : 0;
    const char *digits = shell_string(sum->shell, traced_slice(sum->rest, 0, 24));
    char *end;
    Integer value = strtoll(digits, &end, base);
    depend(sum, traced_unknown(traced_slice(sum->rest, 0, MAX(end - digits, 1))));
    sum->malformed |= end == digits && *digits != HOLE;
    sum->rest = traced_from(sum->rest, MAX(end - digits, 1));
    return value;
}

static Integer list(Sum *sum)
{
    Integer value = expression(sum);
    while (!sum->malformed && take(sum, ","))
        value = expression(sum);
    return value;
}

static Integer operand(Sum *sum)
{
    Integer value = 0;
    int step = sees(sum, "++") - sees(sum, "--");
    if (!shell_descend(sum->shell)) {
        sum->malformed = true;
    } else if (step && name_length(traced_from(sum->rest, 2))) {
        sum->rest = traced_from(sum->rest, 2);
        value = variable(sum, step);
    } else if (take(sum, "(")) {
        value = list(sum);
        sum->malformed |= !take(sum, ")");
    } else if (take(sum, "-")) {
        value = -(Bits)operand(sum);
    } else if (take(sum, "+")) {
        value = operand(sum);
    } else if (take(sum, "!")) {
        value = !operand(sum);
    } else if (take(sum, "~")) {
        value = ~operand(sum);
    } else {
        value = name_length(sum->rest) ? variable(sum, 0) : number(sum);
    }
    sum->shell->depth--;
    return value;
}

static Integer binary(Sum *sum, int least)
{
    Integer value = operand(sum);
    while (!sum->malformed) {
        int i = 0;
        while (i < COUNT_OF(operators) && !sees(sum, operators[i].symbol))
            i++;
        if (i == COUNT_OF(operators) || operators[i].precedence < least)
            break;
        const char *symbol = operators[i].symbol;
        take(sum, symbol);
        bool decided = !strcmp(symbol, value ? "||" : "&&");
        sum->idle += decided;
        Integer other = binary(sum, operators[i].precedence + 1);
        sum->idle -= decided;
        value = apply(sum, symbol, value, other);
    }
    return value;
}

static Integer alternative(Sum *sum, bool wanted)
{
    sum->idle += !wanted;
    sum->shell->depth++;
    Integer value = expression(sum);
    sum->shell->depth--;
    sum->idle -= !wanted;
    return value;
}

static Integer expression(Sum *sum)
{
    Integer value = binary(sum, 1);
    if (sum->malformed || !take(sum, "?"))
        return value;
    Integer yes = alternative(sum, value);
    sum->malformed |= !take(sum, ":");
    Integer no = alternative(sum, !value);
    return value ? yes : no;
}

Traced arithmetic_value(Script *shell, Traced text)
{
    Sum sum = {.shell = shell, .rest = traced_trimmed(text)};
    Integer value = sum.rest.length ? list(&sum) : 0;
    if (sum.malformed || sum.rest.length)
        depend(&sum, traced_unknown(text) ? traced_unknown(text)
                                          : shell_unknown(shell, "$((", text, "))"));
    return shell_number(shell, value, sum.unknown);
}

Truth arithmetic_truth(Script *shell, Traced text)
{
    Traced value = arithmetic_value(shell, text);
    return (Truth){!traced_is(value, "0"), traced_unknown(value)};
}
