#include "base/units.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* Larger figures are mistakes, and would overflow once summed and multiplied. */
static const double LARGEST = 1e30;

static bool leading_number(const char *text, double *number, const char **unit, Error *error)
{
    char *end;
    *number = strtod(text, &end);
    *unit = text_skip_space(end);
    if (end == text || memchr(text, 'x', end - text) || memchr(text, 'X', end - text))
        return fail(error, "'%.40s' is not a number", text);
    if (!isfinite(*number))
        return fail(error, "'%.40s' is not a finite number", text);
    if (*number < 0)
        return fail(error, "'%.40s' is negative", text);
    if (*number > LARGEST)
        return fail(error, "'%.40s' is too large", text);
    *number = fabs(*number); /* -0 */
    return true;
}

bool parse_number(const char *text, double *number, Error *error)
{
    const char *rest;
    return leading_number(text, number, &rest, error) &&
           (!*rest || fail(error, "'%.40s' is not a number", text));
}

bool parse_scaled(const char *text, double *number, Error *error)
{
    static const char prefixes[] = "kmbgt";
    static const double factors[] = {1e3, 1e6, 1e9, 1e9, 1e12};
    const char *rest;
    if (!leading_number(text, number, &rest, error))
        return false;
    const char *prefix = *rest && !rest[1] ? strchr(prefixes, tolower((unsigned char)*rest)) : NULL;
    *number *= prefix ? factors[prefix - prefixes] : 1;
    return ((!*rest || prefix) && isfinite(*number)) ||
           fail(error, "'%.40s' is not a number such as 300B or 15T", text);
}

bool parse_count(const char *text, int least, int most, int *count, Error *error)
{
    double number;
    if (!parse_number(text, &number, NULL) || number != floor(number) || number < least ||
        number > most)
        return fail(error, "'%.40s' is not a whole number from %d to %d", text, least, most);
    *count = (int)number;
    return true;
}

/* Takes k, M, Gi and the like from the front of *unit. */
static double take_prefix(const char **unit)
{
    static const char prefixes[] = "KMGTP";
    const char *prefix = **unit ? strchr(prefixes, toupper((unsigned char)**unit)) : NULL;
    if (!prefix)
        return 1;
    bool binary = tolower((unsigned char)(*unit)[1]) == 'i';
    *unit += 1 + binary;
    return pow(binary ? 1024 : 1000, (double)(prefix - prefixes + 1));
}

bool parse_size(const char *text, double *bytes, Error *error)
{
    const char *unit;
    if (!leading_number(text, bytes, &unit, error))
        return false;
    if (!*unit)
        return *bytes == 0 || fail(error, "'%.40s' needs a unit, such as MB, GB or GiB", text);
    *bytes *= take_prefix(&unit);
    if (strcasecmp(unit, "B") != 0 && strcasecmp(unit, "bytes") != 0)
        return fail(error, "'%.40s' is not a size such as 512MB, 80GB or 16GiB", text);
    return true;
}

bool parse_rate(const char *text, double *bytes_per_s, Error *error)
{
    const char *unit;
    if (strcasecmp(text, "inf") == 0) {
        *bytes_per_s = INFINITY;
        return true;
    }
    if (!leading_number(text, bytes_per_s, &unit, error))
        return false;
    if (!*unit)
        return fail(error, "'%.40s' needs a unit: GB/s for bytes or Gb/s for bits", text);
    if (islower((unsigned char)*unit) && *unit != 'k' && strcmp(unit + 1, "b/s") == 0)
        return fail(error, "'%.40s' is ambiguous: write GB/s for bytes or Gb/s for bits", text);
    *bytes_per_s *= take_prefix(&unit);
    if (text_equal(unit, "b/s") || text_equal(unit, "bps") || text_equal(unit, "bit/s"))
        *bytes_per_s /= 8;
    else if (!text_equal(unit, "B/s") && !text_equal(unit, "Bps"))
        return fail(error, "'%.40s' is not a rate such as 12.5GB/s or 100Gb/s", text);
    return *bytes_per_s >= 1e-3 || fail(error, "'%.40s' is no rate: it must be above 0", text);
}

bool parse_duration(const char *text, double *ms, Error *error)
{
    static const struct {
        const char *name;
        double ms;
    } units[] = {{"ns", 1e-6}, {"us", 1e-3}, {"µs", 1e-3}, {"μs", 1e-3},
                 {"ms", 1},    {"s", 1e3},   {"min", 6e4}};
    const char *unit;
    if (!leading_number(text, ms, &unit, error))
        return false;
    for (int i = 0; i < COUNT_OF(units); i++)
        if (strcasecmp(unit, units[i].name) == 0) {
            *ms *= units[i].ms;
            return true;
        }
    return (!*unit && *ms == 0) || fail(error, "'%.40s' needs a unit: us, ms or s", text);
}

Label label_of(const char *format, ...)
{
    Label label;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(label.text, sizeof label.text, format, arguments);
    va_end(arguments);
    return label;
}

Label format_figure(double number)
{
    double size = fabs(number);
    if (isnan(number))
        return label_of("?");
    if (size == 0)
        return label_of("0");
    if (size >= 1e9 || size < 0.0005)
        return label_of("%.2g", number);
    return label_of("%.*f", size >= 99.95 ? 0 : size >= 9.995 ? 1 : size >= 0.0995 ? 2 : 3, number);
}

/* Of a whole number of millionths, above 0. Most figures from files are, and printf() is slow. */
static Label format_millionths(long long count)
{
    enum { DECIMALS = 6 };
    char reversed[sizeof(Label)];
    int length = 0;
    for (int place = 0; count || place <= DECIMALS; place++, count /= 10) {
        if (place == DECIMALS && length)
            reversed[length++] = '.';
        if (count % 10 || length || place >= DECIMALS)
            reversed[length++] = (char)('0' + count % 10);
    }
    Label label = NO_LABEL;
    for (int i = 0; i < length; i++)
        label.text[i] = reversed[length - 1 - i];
    return label;
}

Label format_exact(double number)
{
    double millionths = round(number * 1e6);
    if (number >= 1e-4 && number < 1e9 && millionths / 1e6 == number)
        return format_millionths((long long)millionths);
    if (number == floor(number) && fabs(number) < 1e18)
        return label_of("%lld", (long long)number);
    Label label = label_of("%.15g", number);
    return strtod(label.text, NULL) == number ? label : label_of("%.17g", number);
}

Label format_grouped(double number)
{
    if (!(number >= 1000 && number < 1e18))
        return isnan(number) ? label_of("?") : label_of("%.4g", round(number));
    long long whole = llround(number), thousands = whole / 1000;
    return label_of("%s,%03lld", format_grouped((double)thousands).text, whole % 1000);
}

static Label with_prefix(double number, const char *unit)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    if (!isfinite(number))
        return label_of(isnan(number) ? "?" : "inf");
    int i = 0;
    for (; fabs(number) >= 999.5 && i + 1 < COUNT_OF(prefixes); i++)
        number /= 1000;
    Label figure = number == floor(number) ? label_of("%g", number) : format_figure(number);
    return label_of("%s%s%s%s", figure.text, i || *unit ? " " : "", prefixes[i], unit);
}

Label format_scaled(double number)
{
    return with_prefix(number, "");
}

Label format_size(double bytes)
{
    return with_prefix(bytes, "B");
}

Label format_rate(double bytes_per_s)
{
    return with_prefix(bytes_per_s, "B/s");
}

Label format_duration(double ms)
{
    if (isnan(ms))
        return label_of("?");
    if (ms > 0 && ms < 0.0995)
        return label_of("%s us", format_figure(ms * 1000).text);
    bool seconds = ms >= 9999.5;
    return label_of("%s %s", format_figure(seconds ? ms / 1000 : ms).text, seconds ? "s" : "ms");
}

Label format_gain(double ratio)
{
    double percent = 100 * (ratio - 1);
    if (!isfinite(ratio))
        return label_of("?");
    if (ratio >= 3)
        return label_of("%sx", format_figure(ratio).text);
    if (fabs(percent) < 0.05)
        return label_of("0%%");
    return label_of("%+.*f%%", fabs(percent) < 9.95, percent);
}
