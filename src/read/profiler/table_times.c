#include "read/profiler/table_times.h"

#include "base/alloc.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

/* Printed times have four digits or more, so sums agree to within this. */
static const double ROUNDING = 0.002;

/* By family, over its groups. */
typedef struct {
    double calls, node_calls, forward_ms, backward_op_ms;
    int count, with_backward_op;
} TimeSum;

static TimeSum *sum_families(const Groups *groups)
{
    TimeSum *sums = NEW(TimeSum, groups->family_count);
    for (int i = 0; i < groups->group_count; i++) {
        const Group *group = &groups->groups[i];
        TimeSum *sum = &sums[group->family];
        if (group->ms <= 0)
            continue;
        sum->calls += group->calls;
        sum->node_calls += group->node_calls;
        sum->forward_ms += group->ms;
        sum->backward_op_ms += group->backward_op_ms;
        sum->count++;
        sum->with_backward_op += group->backward_op_ms > 0;
    }
    return sums;
}

/* From the total below the table or, failing that, from the share of its largest row. Old tables
 * without a column of own times state a total that counts nested rows again. */
static double stated_ms(const Table *table, Clock clock)
{
    const TableRow *largest = &table->rows[0];
    for (int i = 0; i < table->row_count; i++)
        if (table->rows[i].self_ms[clock] > largest->self_ms[clock])
            largest = &table->rows[i];
    if (isnan(largest->self_ms[clock]))
        return NAN;
    if (!isnan(table->stated_ms[clock]))
        return table->stated_ms[clock];
    return largest->self_percent[clock] >= 1
               ? 100 * largest->self_ms[clock] / largest->self_percent[clock]
               : NAN;
}

/* Each forward call of a plain op leaves one node; its other calls are backward's. */
static void keep_forward_calls(Groups *groups, bool partial)
{
    bool has_nodes = false;
    for (int i = 0; i < groups->family_count; i++)
        has_nodes |= groups->families[i].engine_calls + groups->families[i].node_calls > 0;
    TimeSum *sums = sum_families(groups);
    for (int i = 0; has_nodes && i < groups->group_count; i++) {
        Group *group = &groups->groups[i];
        const RowFamily *family = &groups->families[group->family];
        const TimeSum *sum = &sums[group->family];
        double nodes = fmax(family->engine_calls, family->node_calls);
        bool by_shape = !partial && 2 * sum->node_calls > nodes;
        double share = by_shape ? group->node_calls / group->calls : nodes / sum->calls;
        if (!group->plain || group->named || group->ms <= 0 || share >= 1)
            continue;
        group->estimated = true;
        if (nodes > 0 || !partial) {
            group->ms *= share;
            group->calls = fmax(round(group->calls * share), 1);
        }
    }
    free(sums);
}

/* Annotations first, for their own time is surely in no op; then the largest. */
static int compare_claims(const void *a, const void *b)
{
    const Group *left = *(Group *const *)a, *right = *(Group *const *)b;
    if (left->plain != right->plain)
        return left->plain - right->plain;
    if (left->annotation != right->annotation)
        return right->annotation - left->annotation;
    return left->ms != right->ms ? (left->ms < right->ms) - (left->ms > right->ms)
                                 : (left > right) - (left < right);
}

/* Returns what is left of the budget, which may be infinite. */
static double share_forward(Groups *groups, double budget_ms)
{
    Group **claims = NEW(Group *, groups->group_count);
    double layers_ms = 0, annotations_ms = 0;
    for (int i = 0; i < groups->group_count; i++) {
        Group *group = claims[i] = &groups->groups[i];
        layers_ms += group->plain ? 0 : group->ms;
        annotations_ms += group->annotation ? group->ms : 0;
    }
    qsort(claims, groups->group_count, sizeof *claims, compare_claims);
    /* Layers' ops claim too much if backward runs them again, or if one is within another. */
    double room_ms = budget_ms > annotations_ms ? budget_ms - annotations_ms : budget_ms;
    double scale = layers_ms > room_ms ? room_ms / layers_ms : 1;
    for (int i = 0; i < groups->group_count; i++) {
        Group *group = claims[i];
        double ms = fmin(group->plain ? group->ms : scale * group->ms, budget_ms);
        group->estimated |= ms < (1 - 10 * ROUNDING) * group->ms;
        group->ms = ms;
        budget_ms -= ms;
    }
    free(claims);
    return budget_ms;
}

/* Returns the time of the families that have no group. */
static double share_backward(const Groups *groups, Pass *backward)
{
    TimeSum *sums = sum_families(groups);
    for (int i = 0; i < groups->group_count; i++) {
        const Group *group = &groups->groups[i];
        const TimeSum *sum = &sums[group->family];
        bool told = sum->with_backward_op == sum->count;
        double share = group->ms <= 0 ? 0
                       : told         ? group->backward_op_ms / sum->backward_op_ms
                                      : group->ms / sum->forward_ms;
        const RowFamily *family = &groups->families[group->family];
        backward[i] = (Pass){.ms = share * family_backward_ms(family),
                             .estimated = family->guessed || (!told && sum->count > 1),
                             .flops = NAN,
                             .moved_bytes = NAN};
    }
    double rest_ms = 0;
    for (int i = 0; i < groups->family_count; i++)
        rest_ms += sums[i].count ? 0 : family_backward_ms(&groups->families[i]);
    free(sums);
    return rest_ms;
}

/* Data-parallel training starts its all-reduce within AccumulateGrad. */
static void take_out_communication(Groups *groups)
{
    for (int i = 0; i < groups->family_count; i++) {
        RowFamily *family = &groups->families[i];
        if (text_equal(family->name, ACCUMULATE_FAMILY))
            family->engine_ms = fmax(family->engine_ms - groups->communication_ms, 0);
    }
}

/* Where autograd wraps its nodes, the wrappers hold all of backward, whatever their names. A
 * checkpoint's wrapper holds other wrappers too, so no family may take more than there is. */
static double limit_backward(Groups *groups, bool partial, double most_ms)
{
    double engine_ms = 0, all_ms = 0;
    for (int i = 0; i < groups->family_count; i++)
        engine_ms += groups->families[i].engine_ms;
    for (int i = 0; i < groups->family_count; i++) {
        RowFamily *family = &groups->families[i];
        if (engine_ms > 0 && !partial)
            family->node_ms = family->op_ms = 0;
        all_ms += family_backward_ms(family);
    }
    for (int i = 0; i < groups->family_count; i++) {
        RowFamily *family = &groups->families[i];
        double ms = family_backward_ms(family);
        if (!text_starts(family->name, "checkpointfunc"))
            continue;
        *family = (RowFamily){family->name, fmax(0, ms - (all_ms - ms))};
        all_ms += family->engine_ms - ms;
    }
    for (int i = 0; all_ms > most_ms && i < groups->family_count; i++) {
        RowFamily *family = &groups->families[i];
        *family = (RowFamily){family->name, family_backward_ms(family) * most_ms / all_ms};
    }
    return fmin(all_ms, most_ms);
}

static bool lists_too_little(const Table *table, Clock clock, double listed_ms)
{
    return listed_ms <
           (1 - (isnan(table->stated_ms[clock]) ? 5 : 1) * ROUNDING) * stated_ms(table, clock);
}

static bool is_partial(const Table *table, const Groups *groups)
{
    double host_ms = 0;
    for (int i = 0; i < table->row_count; i++)
        host_ms += table->rows[i].self_ms[CLOCK_HOST];
    return lists_too_little(table, CLOCK_HOST, host_ms) ||
           lists_too_little(table, groups->clock, groups->listed_ms);
}

Leftover table_share_times(const Table *table, Groups *groups, Pass *backward)
{
    Leftover left = {groups->listed_ms, is_partial(table, groups)};
    if (left.partial)
        left.whole_ms = fmax(stated_ms(table, groups->clock), groups->listed_ms);
    else if (groups->listed_ms > (1 + ROUNDING) * table->stated_ms[groups->clock])
        left.whole_ms =
            table->stated_ms[groups->clock]; /* launches may repeat their kernels' time */
    keep_forward_calls(groups, left.partial);
    take_out_communication(groups);
    double apart_ms = groups->optimizer_ms + groups->data_ms + groups->communication_ms;
    double budget_ms = isnan(left.whole_ms) ? INFINITY : fmax(left.whole_ms - apart_ms, 0);
    budget_ms -= limit_backward(groups, left.partial, budget_ms);
    double around_ms = fmin(groups->around_backward_ms, budget_ms);
    double rest_ms = share_forward(groups, budget_ms - around_ms);
    left.backward_ms = around_ms + share_backward(groups, backward);
    if (!isnan(left.whole_ms)) {
        left.unlisted_ms = CLAMP(left.whole_ms - groups->listed_ms, 0, rest_ms);
        left.forward_ms = rest_ms - left.unlisted_ms;
    }
    return left;
}
