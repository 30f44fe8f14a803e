#include "tui/gutter.h"

#include "base/alloc.h"

enum { SHARED_LANE = MAX_LANES - 1 };

typedef struct {
    const Model *model;
    int *positions;
    int *lane, *last_use; /* by layer */
    int users[MAX_LANES];
    uint32_t busy;
} Router;

static void take_inputs(Router *router, int layer, GutterRow *row)
{
    const Adjacency *producers = &router->model->producers;
    int position = router->positions[layer];
    for (int e = producers->first[layer]; e < producers->first[layer + 1]; e++) {
        int producer = producers->layers[e], lane = router->lane[producer];
        if (router->positions[producer] == position - 1) {
            row->follows = true;
            continue;
        }
        row->touched |= 1u << lane;
        if (router->last_use[producer] == position && --router->users[lane] == 0)
            router->busy &= ~(1u << lane);
    }
}

static void send_output(Router *router, int layer, GutterRow *row)
{
    const Adjacency *consumers = &router->model->consumers;
    int *last_use = &router->last_use[layer], lane = 0;
    for (int e = consumers->first[layer]; e < consumers->first[layer + 1]; e++)
        *last_use = MAX(*last_use, router->positions[consumers->layers[e]]);
    if (*last_use <= router->positions[layer] + 1)
        return;
    while (lane < SHARED_LANE && router->users[lane])
        lane++;
    router->lane[layer] = lane;
    router->users[lane]++;
    router->busy |= 1u << lane;
    row->touched |= 1u << lane;
}

GutterRow *gutter_build(const Model *model, const Plan *plan, int *lanes)
{
    int count = plan->layer_count;
    Router router = {.model = model,
                     .positions = plan_positions(plan),
                     .lane = NEW(int, count),
                     .last_use = NEW(int, count)};
    GutterRow *rows = NEW(GutterRow, count);
    uint32_t used = 0;
    for (int i = 0; i < count; i++) {
        rows[i] = (GutterRow){.above = router.busy, .follows = i == 0};
        take_inputs(&router, plan->order[i], &rows[i]);
        send_output(&router, plan->order[i], &rows[i]);
        used |= rows[i].below = router.busy;
    }
    for (*lanes = 0; used; used >>= 1)
        ++*lanes;
    free(router.positions);
    free(router.lane);
    free(router.last_use);
    return rows;
}

void gutter_text(GutterRow row, const char *node, int lanes, Buffer *text)
{
    buffer_puts(text, node);
    for (int lane = 0; lane < lanes; lane++) {
        uint32_t onwards = ~0u << lane, own = lane + 1 < lanes ? 1u << lane : onwards;
        bool above = row.above & own, below = row.below & own;
        bool crowded = (row.above | row.below) & own & ~(1u << lane);
        if (row.touched & own)
            buffer_puts(text, above && below ? "┤" : above ? "╯" : "╮");
        else if (above)
            buffer_puts(text, crowded ? "┊" : row.touched & onwards ? "┼" : "│");
        else
            buffer_puts(text, row.touched & onwards ? "─" : " ");
    }
}
