#include "accuracy/fit.h"

#include "base/alloc.h"
#include "base/text.h"
#include "hardware/engine.h"
#include "hardware/gpu.h"

#include <math.h>

enum { ROUNDS = 9, SWEEPS = 150 };

/* What it costs to move a constant e-fold from its start, as a share of mean error. It keeps those
 * that the measurements say little about where they were. A GPU's speed in a whole job is held
 * more firmly, or one odd run of a type would set it. */
static const double PULL = 0.01, SUSTAINED_PULL = 0.06;
/* A constant that changes the summed error by less than this when it moves e-fold is left out. */
static const double LEAST_INFLUENCE = 0.003;

static bool has_constant(const Constants *constants, const char *owner, const char *key)
{
    for (const Constant *c = constants->items; c < constants->items + constants->count; c++)
        if (text_equal(c->owner.text, owner) && text_equal(c->key, key))
            return true;
    return false;
}

/* Communication takes multiprocessors from the work that hides it, and so is never free. */
static double most_of(const Figure *figure)
{
    if (text_ends(figure->key, "_hidden"))
        return 0.9;
    return figure->parse == parse_share || text_ends(figure->key, "_blocking") ? 1 : INFINITY;
}

void constants_add(Constants *constants, const char *owner, bool is_engine, const char *keys)
{
    union {
        Gpu gpu;
        Engine engine;
    } record = {0};
    const Figure *figures = is_engine ? engine_figures : gpu_figures;
    catalog_read(is_engine ? "engines" : "gpus", owner, false, figures, &record);
    Strings wanted = strings_split(keys, " ");
    for (const Figure *figure = figures; figure->key; figure++) {
        double start = *figure_in(figure, &record, figure->key);

        if (start > 0 && strings_find(&wanted, figure->key) >= 0 &&
            !has_constant(constants, owner, figure->key))
            APPEND(constants->items, constants->count,
                   (Constant){.owner = label_of("%s", owner),
                              .key = figure->key,
                              .start = start,
                              .value = start,
                              .most = most_of(figure)});
    }
    strings_free(&wanted);
}

void constants_apply(const Constants *constants, const char *owner, const Figure *figures,
                     void *record)
{
    for (const Constant *c = constants->items; c < constants->items + constants->count; c++)
        if (text_equal(c->owner.text, owner))
            *figure_in(figures, record, c->key) = c->value;
}

static Label value_label(const Constant *constant)
{
    const Figure *tables[] = {gpu_figures, engine_figures};
    for (int t = 0; t < COUNT_OF(tables); t++)
        for (const Figure *figure = tables[t]; figure->key; figure++) {
            if (figure->key == constant->key && figure->parse == parse_duration)
                return label_of("%sus", format_figure(1000 * constant->value).text);
            if (figure->key == constant->key && figure->parse == parse_rate)
                return label_of("%sGB/s", format_figure(constant->value / 1e9).text);
            if (figure->key == constant->key && figure->parse == parse_size)
                return label_of("%sMB", format_figure(constant->value / 1e6).text);
        }
    return label_of("%.3g", constant->value);
}

void constants_write(const Constants *constants, const char *suffix, Buffer *out)
{
    Strings owners = {0};
    const Constant *end = constants->items + constants->count;
    for (const Constant *c = constants->items; c < end; c++)
        if (c->fitted)
            strings_add_once(&owners, "%s", c->owner.text);
    for (int i = 0; i < owners.count; i++) {
        buffer_printf(out, "\n[%s%s]\n", owners.items[i], suffix);
        for (const Constant *c = constants->items; c < end; c++)
            if (c->fitted && text_equal(c->owner.text, owners.items[i]))
                buffer_printf(out, "%s = %s\n", c->key, value_label(c).text);
    }
    strings_free(&owners);
}

/* Each sample's error, as a linear function of the constants' logarithms. */
typedef struct {
    const Samples *samples;
    double *weights, *errors;
    double *slopes; /* by constant, and then by sample */
} Linear;

static double *weigh_samples(const Samples *samples)
{
    Strings groups = {0};
    double *weights = NEW(double, samples->count), *sizes = NEW(double, samples->count);
    for (const Sample *sample = samples->items; sample < samples->items + samples->count;
         sample++) {
        strings_add_once(&groups, "%s", sample->group.text);
        sizes[strings_find(&groups, sample->group.text)]++;
    }
    for (int i = 0; i < samples->count; i++)
        weights[i] =
            samples->items[i].weight / sizes[strings_find(&groups, samples->items[i].group.text)];
    strings_free(&groups);
    free(sizes);
    return weights;
}

static bool depends_on(const Sample *sample, const Constant *constant)
{
    for (int i = 0; i < COUNT_OF(sample->owners); i++)
        if (text_equal(sample->owners[i], constant->owner.text))
            return true;
    return false;
}

static void find_slopes(Linear *linear, Constants *constants, int k)
{
    const double nudge = -0.03;
    const Samples *samples = linear->samples;
    Constant *constant = &constants->items[k];
    double value = constant->value, influence = 0,
           *slopes = &linear->slopes[(size_t)k * samples->count];
    constant->value *= exp(nudge);
    for (int i = 0; i < samples->count; i++) {
        const Sample *sample = &samples->items[i];
        if (depends_on(sample, constant))
            slopes[i] = (sample->error(sample->subject, constants) - linear->errors[i]) / nudge;
        influence += linear->weights[i] * fabs(slopes[i]);
    }
    constant->value = value;
    constant->fitted |= influence > LEAST_INFLUENCE;
}

/* One step of coordinate descent by reweighted least squares, to within `reach` of `from`. */
static void descend(Linear *linear, Constant *constant, const double *slopes, double from,
                    double reach)
{
    const double smoothing = 0.015;
    double pull = text_ends(constant->key, "sustained") ? SUSTAINED_PULL : PULL;
    double now = log(constant->value / constant->start);
    double gradient = 2 * pull * now, curvature = 2 * pull;
    for (int i = 0; i < linear->samples->count; i++) {
        if (slopes[i] == 0)
            continue;
        double weight = linear->weights[i] / MAX(fabs(linear->errors[i]), smoothing);
        gradient += weight * slopes[i] * linear->errors[i];
        curvature += weight * slopes[i] * slopes[i];
    }
    double most = fmin(from + reach, log(constant->most / constant->start));
    double next = CLAMP(now - gradient / curvature, from - reach, most);
    for (int i = 0; i < linear->samples->count; i++)
        linear->errors[i] += slopes[i] * (next - now);
    constant->value = constant->start * exp(next);
}

void fit(Constants *constants, int first, const Samples *samples)
{
    Linear linear = {.samples = samples,
                     .weights = weigh_samples(samples),
                     .errors = NEW(double, samples->count),
                     .slopes = NEW(double, (size_t)constants->count * samples->count)};
    double *from = NEW(double, constants->count);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < samples->count; i++)
            linear.errors[i] = samples->items[i].error(samples->items[i].subject, constants);
        for (int k = first; k < constants->count; k++) {
            if (round < 2 || constants->items[k].fitted)
                find_slopes(&linear, constants, k);
            from[k] = log(constants->items[k].value / constants->items[k].start);
        }
        for (int sweep = 0; sweep < SWEEPS; sweep++)
            for (int k = first; k < constants->count; k++)
                if (constants->items[k].fitted)
                    descend(&linear, &constants->items[k],
                            &linear.slopes[(size_t)k * samples->count], from[k], 0.8 / (round + 1));
    }
    free(linear.weights);
    free(linear.errors);
    free(linear.slopes);
    free(from);
}
