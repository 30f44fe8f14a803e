#include "predict/timetable.h"

#include "base/alloc.h"

/* Messages pass through channels, one for each direction of each boundary, in the order of their
 * micro-batches. This is the channel from which an action takes one, or to which it sends; or -1.
 */
static int channel_of(int stages, Action action, bool sent)
{
    bool forward = action.kind == ACTION_FORWARD;
    int boundary = action.stage - (forward != sent);
    if (action.kind == ACTION_WEIGHT_GRADIENT || boundary < 0 || boundary >= stages - 1)
        return -1;
    return 2 * boundary + forward;
}

static long message_count(Shape shape)
{
    return 2L * shape.ranks * shape.chunks * shape.microbatches;
}

/* The messages that wait in each channel, as a list of their mailboxes. A mailbox is free again
 * once its message is taken, so that few are needed and they stay cached. */
typedef struct {
    struct {
        int first, last;
    } * channels;
    int *next; /* by mailbox: the one after it, in its channel or among the free ones */
    int free, count;
} Post;

static int post_take(Post *post, int channel)
{
    int box = post->channels[channel].first;
    post->channels[channel].first = post->next[box];
    post->next[box] = post->free;
    return post->free = box;
}

static int post_send(Post *post, int channel)
{
    if (!post->free) {
        post->free = post->count;
        APPEND(post->next, post->count, 0);
    }
    int box = post->free;
    post->free = post->next[box];
    post->next[box] = 0;
    if (post->channels[channel].first)
        post->next[post->channels[channel].last] = box;
    else
        post->channels[channel].first = box;
    return post->channels[channel].last = box;
}

typedef struct {
    const Action *next, *end;
    int awaited; /* the channel, or -1 while the rank is in the queue */
} RankCursor;

/* The ranks take turns, an action each, and leave the queue while they wait for a message. So
 * neighbours in the list seldom depend on each other, and a CPU simulates several at once. */
static bool merge_orders(Timetable *timetable, const Actions *orders)
{
    int ranks = timetable->shape.ranks, stages = ranks * timetable->shape.chunks;
    int total = 0, count = 0, queued = ranks, *queue = NEW(int, 2 * ranks);
    RankCursor *cursors = NEW(RankCursor, ranks);
    Post post = {.channels = alloc_zeroed(2L * stages, sizeof *post.channels)};
    APPEND(post.next, post.count, 0);
    for (int rank = 0; rank < ranks; rank++) {
        cursors[rank] =
            (RankCursor){orders[rank].items, orders[rank].items + orders[rank].count, -1};
        queue[rank] = rank;
        total += orders[rank].count;
    }
    Action *actions = alloc_resize(NULL, total, sizeof(Action));
    Mail *mail = alloc_resize(NULL, total, sizeof(Mail));
    for (int half = 0; queued; half = ranks - half) {
        const int *turn = queue + half, *end = turn + queued;
        int *later = queue + ranks - half;
        for (queued = 0; turn < end; turn++) {
            RankCursor *cursor = &cursors[*turn];
            Action action = *cursor->next;
            int in = channel_of(stages, action, false), out = channel_of(stages, action, true);
            if (in >= 0 && !post.channels[in].first) {
                cursor->awaited = in;
                continue;
            }
            mail[count].in = in < 0 ? 0 : post_take(&post, in);
            mail[count].out = out < 0 ? 0 : post_send(&post, out);
            actions[count++] = *cursor->next++;
            if (cursor->next < cursor->end)
                later[queued++] = *turn;
            int peer = out < 0 ? -1 : timetable->rank_of[out / 2 + out % 2];
            if (peer >= 0 && cursors[peer].awaited == out) {
                cursors[peer].awaited = -1;
                later[queued++] = peer;
            }
        }
    }
    timetable->actions = (Actions){actions, count};
    timetable->mail = mail;
    timetable->mailboxes = post.count;
    free(post.channels);
    free(post.next);
    free(cursors);
    free(queue);
    return count == total;
}

/* `now` is scratch space by stage, which starts as zeros. */
static void note_held(Timetable *timetable, const Actions *order, int *now)
{
    for (const Action *action = order->items; action < order->items + order->count; action++) {
        int *held = &timetable->held[action->stage];
        now[action->stage] += action_holds(timetable->schedule, *action);
        *held = MAX(*held, now[action->stage]);
    }
}

/* For a step that is too large to list. Stages hold what they do in one that just fills the
 * pipeline; or, if that is too large as well, at most all of that one. */
static void estimate_held(Timetable *timetable, int *now)
{
    Shape shape = timetable->shape;
    if (timetable->schedule != &schedule_table[SCHEDULE_GPIPE])
        shape.microbatches = MIN(shape.microbatches, 3 * shape.ranks);
    if (message_count(shape) > MAX_SIMULATED_ACTIONS) {
        for (int s = 0; !timetable->schedule->forward_only && s < shape.ranks * shape.chunks; s++)
            timetable->held[s] = shape.microbatches;
        return;
    }
    Actions order = {0};
    for (int rank = 0; rank < shape.ranks; rank++) {
        timetable->schedule->order(shape, rank, &order);
        note_held(timetable, &order, now);
    }
    free(order.items);
}

static bool list_actions(Timetable *timetable, int *now)
{
    Shape shape = timetable->shape;
    Actions *orders = NEW(Actions, shape.ranks);
    for (int rank = 0; rank < shape.ranks; rank++) {
        timetable->schedule->order(shape, rank, &orders[rank]);
        note_held(timetable, &orders[rank], now);
    }
    bool ok = merge_orders(timetable, orders);
    for (int rank = 0; rank < shape.ranks; rank++)
        free(orders[rank].items);
    free(orders);
    return ok;
}

bool timetable_build(Timetable *timetable, const Schedule *schedule, Shape shape, Error *error)
{
    int stages = shape.ranks * shape.chunks;
    *timetable = (Timetable){schedule, shape, .rank_of = NEW(int, stages)};
    for (int s = 0; s < stages; s++)
        timetable->rank_of[s] = schedule_rank_of(schedule, shape.ranks, s);
    if (!schedule->order)
        return true;
    timetable->held = NEW(int, stages);
    for (int s = 0; s < stages; s++)
        timetable->held[s] = 1;
    int *now = NEW(int, stages);
    bool ok = true;
    if (message_count(shape) > MAX_SIMULATED_ACTIONS)
        estimate_held(timetable, now);
    else
        ok = list_actions(timetable, now);
    free(now);
    if (ok)
        return true;
    timetable_free(timetable);
    return fail_usage(error, "this schedule deadlocks with %d micro-batches on %d ranks",
                      shape.microbatches, shape.ranks);
}

void timetable_free(Timetable *timetable)
{
    free(timetable->actions.items);
    free(timetable->rank_of);
    free(timetable->held);
    free(timetable->mail);
    *timetable = (Timetable){0};
}
