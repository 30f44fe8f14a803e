#include "optimize/knapsack.h"

#include "base/vector.h"

#include <math.h>

Knapsack knapsack_new(const Pipeline *pipeline, const Portions *portions)
{
    int ranks = pipeline->shape.ranks;
    size_t cells = (size_t)(ranks + 2) * portions->places.count;
    return (Knapsack){.portions = portions,
                      .work_ms = pipeline->problem->work_ms,
                      .width = portions->places.count,
                      .own_ms = NEW(double, portions->count),
                      .least_ms = NEW(double, cells),
                      .before_ms = NEW(double, cells),
                      .after_ms = NEW(double, cells),
                      .smallest = NEW(int, ranks + 1),
                      .largest = NEW(int, ranks + 1)};
}

void knapsack_free(Knapsack *knapsack)
{
    free(knapsack->own_ms);
    free(knapsack->least_ms);
    free(knapsack->before_ms);
    free(knapsack->after_ms);
    free(knapsack->smallest);
    free(knapsack->largest);
}

/* Its table is by size above the smallest, as are all. */
static void weigh_group(Knapsack *knapsack, const Domains *domains, int group, const double *path)
{
    const Portions *portions = knapsack->portions;
    int first = domains->first[group], end = domains->first[group + 1], axes = portions->axes;
    int smallest = knapsack->width - 1, largest = 0;
    for (int i = first; i < end; i++) {
        smallest = MIN(smallest, portions->sizes[domains->items[i]]);
        largest = MAX(largest, portions->sizes[domains->items[i]]);
    }
    double *least_ms = &knapsack->least_ms[group * knapsack->width];
    for (int more = 0; more <= MIN(largest - smallest, knapsack->width - 1); more++)
        least_ms[more] = INFINITY;
    for (int i = first; i < end; i++) {
        int portion = domains->items[i], more = portions->sizes[portion] - smallest;
        knapsack->own_ms[i] = dot(&path[group * axes], &portions->at[portion * axes], axes);
        if (more < knapsack->width)
            least_ms[more] = MIN(least_ms[more], knapsack->own_ms[i]);
    }
    knapsack->smallest[group] = smallest;
    knapsack->largest[group] = largest;
}

static void start_table(double *table, int spare, double ms)
{
    for (int more = 0; more <= spare; more++)
        table[more] = more ? INFINITY : ms;
}

static void add_group(const Knapsack *knapsack, int group, int spare, const double *from,
                      double *to)
{
    const double *least_ms = &knapsack->least_ms[group * knapsack->width];
    start_table(to, spare, INFINITY);
    for (int own = 0; own <= MIN(spare, knapsack->largest[group] - knapsack->smallest[group]);
         own++)
        for (int more = own; more <= spare; more++)
            to[more] = MIN(to[more], from[more - own] + least_ms[own]);
}

/* Makes the group's table that of all the others. */
static void weigh_others(Knapsack *knapsack, int group, int spare)
{
    const double *before = &knapsack->before_ms[(group - 1) * knapsack->width];
    const double *after = &knapsack->after_ms[(group + 1) * knapsack->width];
    double *least_ms = &knapsack->least_ms[group * knapsack->width];
    for (int own = 0; own <= MIN(spare, knapsack->largest[group] - knapsack->smallest[group]);
         own++) {
        least_ms[own] = INFINITY;
        for (int more = 0; more <= spare - own; more++)
            least_ms[own] = MIN(least_ms[own], before[more] + after[spare - own - more]);
    }
}

static void keep_portions(Knapsack *knapsack, Domains *domains, int spare, double limit_ms)
{
    int kept = 0;
    for (int group = 1; group < domains->stage_count; group++) {
        const double *others_ms = &knapsack->least_ms[group * knapsack->width];
        int first = domains->first[group];
        weigh_others(knapsack, group, spare);
        domains->first[group] = kept;
        for (int i = first; i < domains->first[group + 1]; i++) {
            int more = knapsack->portions->sizes[domains->items[i]] - knapsack->smallest[group];
            if (more <= spare && knapsack->own_ms[i] + others_ms[more] < limit_ms)
                domains->items[kept++] = domains->items[i];
        }
    }
    domains->first[domains->stage_count] = kept;
}

/* Whether some blend of the portions has just that work. A relaxation has no solution otherwise. */
static bool can_add_up(const Portions *portions, const Domains *domains, double work_ms)
{
    Window total = {0};
    for (int group = 1; group < domains->stage_count; group++) {
        Window own = {INFINITY, -INFINITY};
        for (int i = domains->first[group]; i < domains->first[group + 1]; i++) {
            double ms = portions_work_ms(portions, domains->items[i]);
            own = (Window){MIN(own.least_ms, ms), MAX(own.most_ms, ms)};
        }
        total = (Window){total.least_ms + own.least_ms, total.most_ms + own.most_ms};
    }
    return total.least_ms <= work_ms * (1 + TOLERANCE) &&
           total.most_ms >= work_ms * (1 - TOLERANCE);
}

double knapsack_narrow(Knapsack *knapsack, Domains *domains, const double *path, double limit_ms)
{
    int count = domains->stage_count, width = knapsack->width, spare = width - 1;
    for (int group = 1; group < count; group++) {
        weigh_group(knapsack, domains, group, path);
        spare -= knapsack->smallest[group];
    }
    if (spare < 0)
        return INFINITY;
    double *before = knapsack->before_ms, *after = &knapsack->after_ms[count * width];
    start_table(before, spare, path[0]);
    for (int group = 1; group < count; group++, before += width)
        add_group(knapsack, group, spare, before, before + width);
    if (before[spare] >= limit_ms)
        return before[spare];
    start_table(after, spare, 0);
    for (int group = count - 1; group > 1; group--, after -= width)
        add_group(knapsack, group, spare, after, after - width);
    keep_portions(knapsack, domains, spare, limit_ms);
    return can_add_up(knapsack->portions, domains, knapsack->work_ms) ? before[spare] : limit_ms;
}

/* Among those of all stages, for stretches_link(). */
static int flag_of(const Pipeline *pipeline, const Portions *portions, int group, int portion,
                   int chunk)
{
    return pipeline_stage_of(pipeline, group - 1, chunk) * portions->most_stretches +
           portions->stretches[portion * portions->chunks + chunk];
}

bool knapsack_link(const Pipeline *pipeline, const Portions *portions, Domains *domains)
{
    bool *allowed = NEW(bool, (size_t)portions->stage_count * portions->most_stretches);
    for (int group = 1; group < domains->stage_count; group++)
        for (int i = domains->first[group]; i < domains->first[group + 1]; i++)
            for (int chunk = 0; chunk < portions->chunks; chunk++)
                allowed[flag_of(pipeline, portions, group, domains->items[i], chunk)] = true;
    stretches_link(portions->stages, portions->stage_count, portions->places.count, allowed,
                   portions->most_stretches);
    int kept = 0;
    for (int group = 1; group < domains->stage_count; group++) {
        int first = domains->first[group];
        domains->first[group] = kept;
        for (int i = first; i < domains->first[group + 1]; i++) {
            bool joins = true;
            for (int chunk = 0; chunk < portions->chunks; chunk++)
                joins &= allowed[flag_of(pipeline, portions, group, domains->items[i], chunk)];
            if (joins)
                domains->items[kept++] = domains->items[i];
        }
    }
    domains->first[domains->stage_count] = kept;
    free(allowed);
    return can_add_up(portions, domains, pipeline->problem->work_ms);
}
