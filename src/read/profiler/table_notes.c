#include "read/profiler/table_notes.h"

#include "base/text.h"

#include <math.h>

static bool is_product(const ProfileOp *op)
{
    NameClass kind = op_name(op->name).kind;
    return !op->no_op && (kind == NAME_CONV || kind == NAME_LINEAR);
}

/* A first call loads libraries and tries algorithms: it takes far longer than most products do,
 * and for more than its arithmetic explains. */
static bool is_warm_up(const Profile *profile, const ProfileOp *op)
{
    enum { FAR = 30 };
    int others = 0, far_quicker = 0;
    for (int i = 0; i < profile->op_count && others < MOST_COMPARED; i++) {
        const ProfileOp *other = &profile->ops[i];
        if (other == op || !is_product(other))
            continue;
        double times = op->forward.ms / other->forward.ms;
        double work = fmax(op->forward.flops / other->forward.flops, op->calls / other->calls);
        others++;
        far_quicker += times > FAR * work;
    }
    return others >= 2 && 2 * far_quicker > others;
}

static void warn_of_warm_up(const Table *table, const Groups *groups, Profile *profile)
{
    double whole_ms = profile_total_ms(profile), warm_up_ms = 0;
    for (int i = 0; i < profile->op_count; i++) {
        const ProfileOp *op = &profile->ops[i];
        if (op->forward.ms > 0.1 * whole_ms && is_product(op) && is_warm_up(profile, op))
            warm_up_ms += op->forward.ms;
    }
    double loading_ms = 0;
    for (int i = 0; i < table->row_count; i++) {
        const TableRow *row = &table->rows[i];
        OpName op = op_name(row->name);
        if (op_is(&op, "cudamalloc cudafree hipmalloc activity runtime lazy"))
            loading_ms += fmax(row->self_ms[groups->clock], 0) / groups->steps;
    }
    double share = fmin(fmax(warm_up_ms, loading_ms) / whole_ms, 1);
    if (share > 0.5)
        strings_add(&profile->warnings,
                    "the table is dominated by warm-up: first calls take %.0f%% "
                    "of its time; run a few steps before profiling",
                    100 * share);
}

static bool ran_on_gpu(const Table *table)
{
    for (int i = 0; i < table->row_count; i++) {
        const TableRow *row = &table->rows[i];
        if (row->memory_bytes[CLOCK_DEVICE] > 0 || op_needs_gpu(row->name))
            return true;
    }
    return false;
}

void table_describe(const Table *table, const Groups *groups, const Leftover *left,
                    Profile *profile)
{
    Strings *warnings = &profile->warnings;
    if (groups->clock == CLOCK_HOST && ran_on_gpu(table))
        strings_add(warnings, HOST_ONLY_WARNING);
    else if (groups->clock == CLOCK_HOST)
        profile->device = text_copy("cpu");
    if (left->partial && left->whole_ms > 0)
        strings_add(warnings,
                    "the table is partial: its rows hold %.1f%% of the %s profiled; "
                    "print it with row_limit=-1",
                    100 * (1 - left->unlisted_ms / left->whole_ms),
                    format_duration(left->whole_ms).text);
    else if (!table->closed)
        strings_add(warnings, "the table has no closing rule or total, so it may be partial; is "
                              "the file truncated?");
    warn_of_warm_up(table, groups, profile);

    profile_add_detail(profile, "steps", groups->steps);
    profile_add_detail(profile, "optimizer_ms", groups->optimizer_ms / groups->steps);
    profile_add_detail(profile, "data_loading_ms", groups->data_ms / groups->steps);
    profile_add_detail(profile, "communication_ms", groups->communication_ms / groups->steps);
    profile_add_detail(profile, "unlisted_ms", left->unlisted_ms / groups->steps);
}
