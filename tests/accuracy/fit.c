#include "accuracy/fit.h"

#include "base/alloc.h"
#include "base/text.h"

#include <math.h>

static const struct {
    const char *key, *unit;
    double start, most;
} constants[] = {
    {"matmul_efficiency", "", 0.75, 1}, {"memory_efficiency", "", 0.8, 1},
    {"intra_efficiency", "", 0.75, 1},  {"inter_efficiency", "", 0.85, 1},
    {"launch_overhead", "us", 6, 100},  {"host_overhead", "us", 50, 1000},
    {"intra_latency", "us", 3, 1000},   {"unaligned_efficiency", "", 0.5, 1},
};

enum { CONSTANTS = COUNT_OF(constants), ROUNDS = 8 };

/* What it costs to move a constant e-fold from its start, as a share of mean error. It keeps those
 * that the runs say little about where they were. */
static const double PULL = 0.02;

/* Logarithms of each constant over its start. */
typedef struct {
    double of[CONSTANTS];
} Point;

/* A run's logarithmic error, as a linear function of the point. */
typedef struct {
    MeasuredRun *run;
    double weight, error;
    double slopes[CONSTANTS];
} Sample;

int run_fold(const MeasuredRun *run)
{
    const Settings *settings = &run->state.settings;
    unsigned hash = 0;
    for (const char *c = run->state.model->name; *c; c++)
        hash = hash * 31 + (unsigned char)*c;
    return (int)((hash + ilogb(settings->tp) + ilogb(MAX(1, settings->microbatch_size))) % FOLDS);
}

static char *point_text(Point point, int digits)
{
    Buffer text = {0};
    for (int k = 0; k < CONSTANTS; k++)
        buffer_printf(&text, "%s = %.*g%s\n", constants[k].key, digits,
                      fmin(constants[k].most, constants[k].start * exp(point.of[k])),
                      constants[k].unit);
    return buffer_take(&text);
}

static bool log_error(MeasuredRun *run, Point point, double *value, Error *error)
{
    char *text = point_text(point, 9);
    bool ok = run_predict(run, text, error);
    free(text);
    *value = log(run->predicted.step_ms / run->measured.step_ms);
    return ok;
}

static bool linearize(Sample *sample, Point point, Error *error)
{
    const double nudge = -0.02;
    bool ok = log_error(sample->run, point, &sample->error, error);
    for (int k = 0; ok && k < CONSTANTS; k++) {
        Point near = point;
        near.of[k] += nudge;
        ok = log_error(sample->run, near, &sample->slopes[k], error);
        sample->slopes[k] = (sample->slopes[k] - sample->error) / nudge;
    }
    return ok;
}

/* Coordinate descent by reweighted least squares, no further than `reach` from where it began. */
static Point descend(Sample *samples, int count, Point from, double reach)
{
    const double smoothing = 0.01;
    Point point = from;
    for (int step = 0; step < 1000 * CONSTANTS; step++) {
        int k = step % CONSTANTS;
        double gradient = 2 * PULL * point.of[k], curvature = 2 * PULL;
        for (const Sample *sample = samples; sample < samples + count; sample++) {
            double weight = sample->weight / fmax(fabs(sample->error), smoothing);
            gradient += weight * sample->slopes[k] * sample->error;
            curvature += weight * sample->slopes[k] * sample->slopes[k];
        }
        double most = fmin(from.of[k] + reach, log(constants[k].most / constants[k].start));
        double next = CLAMP(point.of[k] - gradient / curvature, from.of[k] - reach, most);
        for (Sample *sample = samples; sample < samples + count; sample++)
            sample->error += sample->slopes[k] * (next - point.of[k]);
        point.of[k] = next;
    }
    return point;
}

static int choose_samples(MeasuredRuns *runs, const char *gpu, int held_out, Sample *samples)
{
    int count = 0;
    for (int s = 0; s < runs->sets.count; s++) {
        int first = count;
        for (MeasuredRun *run = runs->items; run < runs->items + runs->count; run++)
            if (text_equal(run->set, runs->sets.items[s]) && run->measured.step_ms > 0 &&
                text_equal(run->state.settings.gpu, gpu) && run_fold(run) != held_out)
                samples[count++].run = run;
        for (int i = first; i < count; i++)
            samples[i].weight = 1.0 / (count - first);
    }
    return count;
}

char *fit_constants(MeasuredRuns *runs, const char *gpu, int held_out, Error *error)
{
    Sample *samples = NEW(Sample, runs->count);
    int count = choose_samples(runs, gpu, held_out, samples);
    Point point = {0};
    bool ok = true;
    for (int round = 0; ok && round < ROUNDS; round++) {
        for (int i = 0; ok && i < count; i++)
            ok = linearize(&samples[i], point, error);
        point = descend(samples, count, point, 0.7 / (round + 1));
    }
    free(samples);
    return ok ? point_text(point, 3) : NULL;
}
