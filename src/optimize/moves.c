#include "optimize/moves.h"

#include "base/scramble.h"

#include <string.h>

int mover_draw(Mover *mover, int count)
{
    mover->seed = scramble(mover->seed);
    return (int)((mover->seed >> 32) * count >> 32);
}

/* Mostly a few places, and now and then as many as a stage has. */
static int draw_distance(Mover *mover, const Places *places)
{
    int usual = places->count / mover->stage_count + 1;
    int reach = 1 + mover_draw(mover, 1 + mover_draw(mover, 2 * usual));
    return (1 + mover_draw(mover, reach)) * (mover_draw(mover, 2) ? 1 : -1);
}

/* Moves some cuts in a row, and pushes those in their way. */
static void shift(int *at, int count, int first, int last, int by)
{
    for (int c = first; c <= last; c++)
        at[c] += by;
    for (int c = last + 1; c < count; c++)
        at[c] = MAX(at[c], at[c - 1] + 1);
    for (int c = first - 1; c > 0; c--)
        at[c] = MIN(at[c], at[c + 1] - 1);
}

/* Takes a cut out, and puts it in somewhere else. */
static void relocate(int *at, int count, int cut, int place)
{
    at[cut] = place;
    for (; cut + 1 < count && at[cut] > at[cut + 1]; cut++) {
        at[cut] = at[cut + 1];
        at[cut + 1] = place;
    }
    for (; cut > 1 && at[cut] < at[cut - 1]; cut--) {
        at[cut] = at[cut - 1];
        at[cut - 1] = place;
    }
}

/* A rank's load stays if one of its chunks gives what another takes. */
static void shift_twin(Mover *mover, int *at, int cut, int by)
{
    int count = mover->stage_count;
    int twin = mover->v_shaped ? count - cut : (cut + mover->ranks) % count;
    if (twin && twin != cut)
        shift(at, count, twin, twin, (mover->v_shaped ? by : -by) + mover_draw(mover, 3) - 1);
}

static void draw_move(Mover *mover, const Places *places, int *at)
{
    int count = mover->stage_count, kind = mover_draw(mover, 10);
    int cut = 1 + mover_draw(mover, count - 1), other = 1 + mover_draw(mover, count - 1);
    if (kind < 2) {
        relocate(at, count, cut, 1 + mover_draw(mover, places->count - 2));
    } else if (kind < 5) {
        shift(at, count, MIN(cut, other), MAX(cut, other), draw_distance(mover, places));
    } else {
        int by = draw_distance(mover, places);
        shift(at, count, cut, kind < 6 ? MIN(cut + 1, count - 1) : cut, by);
        if (kind >= 8)
            shift_twin(mover, at, cut, by);
    }
}

/* To the place that sends least, of those that are so near and lie between the cut's neighbours. */
static void settle(const CutPoint *points, int *at, int cut, int reach)
{
    int first = MAX(at[cut - 1] + 1, at[cut] - reach), last = MIN(at[cut + 1] - 1, at[cut] + reach);
    for (int place = first; place <= last; place++)
        if (points[place].at[AXIS_SENT] < points[at[cut]].at[AXIS_SENT])
            at[cut] = place;
}

static bool is_plan(const Places *places, const int *at, int count)
{
    for (int c = 0; c < count; c++)
        if (at[c + 1] <= at[c] || at[c + 1] > places->reach[at[c]])
            return false;
    return true;
}

bool mover_move(Mover *mover, const Places *places, const CutPoint *points, const int *from,
                int *at)
{
    int count = mover->stage_count;
    memcpy(at, from, (count + 1) * sizeof *at);
    draw_move(mover, places, at);
    if (!is_plan(places, at, count))
        return false;
    int reach = mover_draw(mover, 4) ? 1 + mover_draw(mover, 16) : 0;
    for (int c = 1; reach && c < count; c++)
        if (at[c] != from[c])
            settle(points, at, c, reach);
    return is_plan(places, at, count);
}
