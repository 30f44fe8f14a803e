/* What the optimizer chooses beside the cuts, against every choice made by hand, on small random
 * chains: the order of unlike GPUs, and the blocks that each stage recomputes. */
#include "support/support.h"

#include "model/topological_sort.h"
#include "optimize/trial.h"

enum { MOST_RANKS = 4 };

typedef struct {
    uint64_t seed;
    Model *model;
    Settings settings;
    Plan plan;
    int ranks, sizes[MOST_RANKS];
    int kinds[MOST_RANKS], blocks[MOST_RANKS]; /* by rank */
    double best;                               /* samples a second */
} Case;

typedef void Chooser(Case *c, int rank);

static int pick(Case *c, int least, int most)
{
    return random_between(&c->seed, least, most);
}

static void set(Settings *settings, SettingId id, const char *value)
{
    assert_true(setting_set(settings, id, value, NULL));
}

/* `words` gives each number its text, or is NULL. */
static void set_list(Case *c, SettingId id, const int *numbers, const char *const *words)
{
    Buffer list = {0};
    for (int r = 0; r < c->ranks; r++)
        buffer_printf(&list, "%s%s", r ? "," : "",
                      words ? words[numbers[r]] : label_of("%d", numbers[r]).text);
    set(&c->settings, id, list.data);
    buffer_free(&list);
}

static Case make_case(int number, int most_ranks, const char *schedule)
{
    Case c = {.seed = 7919u * number + 1, .model = model_new(), .settings = settings_default()};
    c.model->name = text_copy("random");
    c.model->format = text_copy("profile");
    c.ranks = pick(&c, 2, most_ranks);
    for (int i = 0, count = pick(&c, c.ranks + 1, 6); i < count; i++) {
        Layer *layer = model_add_layer(c.model, label_of("n%d", i).text, "layer");
        layer->forward.ms = pick(&c, 1, 9);
        layer->backward.ms = pick(&c, 1, 19);
        layer->output_bytes = pick(&c, 0, 3) * 1e6;
        layer->parameter_bytes = pick(&c, 0, 9) * 1e6;
        layer->saved_bytes = pick(&c, 20, 40) * 1e6;
        if (i)
            model_add_edge(c.model, i - 1, i);
    }
    assert_true(model_finish(c.model, "random", NULL));
    c.plan = plan_new(c.model->layer_count);
    set(&c.settings, SET_SCHEDULE, schedule);
    set(&c.settings, SET_RESERVE, "0");
    set(&c.settings, SET_BANDWIDTH, "2GB/s");
    setting_give(&c.settings, SET_GPUS, c.ranks);
    setting_give(&c.settings, SET_STAGES, c.ranks);
    setting_give(&c.settings, SET_GLOBAL_BATCH, pick(&c, 2, 6));
    return c;
}

static void free_case(Case *c)
{
    plan_free(&c->plan);
    settings_free(&c->settings);
    model_release(c->model);
}

static double merit_of(Trial *trial)
{
    double merit = trial->fits && !trial->tight ? trial->samples_per_s : 0;
    trial_free(trial);
    return merit;
}

static void try_plan(Case *c)
{
    Trial trial;
    assert_true(trial_predict(&trial, c->model, &c->settings, &c->plan, NULL));
    c->best = fmax(c->best, merit_of(&trial));
}

static void try_cuts(Case *c, int rank, int layers_left, Chooser *choose)
{
    if (rank == c->ranks - 1) {
        c->sizes[rank] = layers_left;
        plan_set_sizes(&c->plan, c->sizes, c->ranks);
        choose(c, 0);
        return;
    }
    for (c->sizes[rank] = 1; c->sizes[rank] <= layers_left - (c->ranks - 1 - rank);
         c->sizes[rank]++)
        try_cuts(c, rank + 1, layers_left - c->sizes[rank], choose);
}

static double optimized(Case *c, bool orders_gpus)
{
    Trial trial;
    plan_set_even(&c->plan, c->model, c->ranks);
    Request request = {.model = c->model,
                       .settings = &c->settings,
                       .start = &c->plan,
                       .time_limit_s = 600,
                       .orders_gpus = orders_gpus};
    assert_true(trial_optimize(&trial, &request, NULL));
    assert_true(trial.outcome.proven);
    return merit_of(&trial);
}

/* A rank's memory goes with its GPU. */
static void set_kinds(Case *c)
{
    set_list(c, SET_GPU, c->kinds, (const char *[]){"T4", "V100-16", "H100"});
    set_list(c, SET_MEMORY, c->kinds, (const char *[]){"900MB", "200MB", "300MB"});
}

static void try_orders(Case *c, int rank)
{
    if (rank == c->ranks) {
        set_kinds(c);
        try_plan(c);
        return;
    }
    for (int other = rank; other < c->ranks; other++) {
        int own = c->kinds[rank];
        c->kinds[rank] = c->kinds[other];
        c->kinds[other] = own;
        try_orders(c, rank + 1);
        c->kinds[other] = c->kinds[rank];
        c->kinds[rank] = own;
    }
}

static void unlike_gpus_stand_in_the_best_order(void **state)
{
    static const char *const schedules[] = {"pipedream", "1f1b", "gpipe", "2bw"};
    enum { CASES = 20 };
    int reordered = 0;
    for (int number = 0; number < CASES; number++) {
        Case c = make_case(number, MOST_RANKS, schedules[number % COUNT_OF(schedules)]);
        set(&c.settings, SET_PROFILE_GPU, "V100-16");
        for (int r = 0; r < c.ranks; r++)
            c.kinds[r] = pick(&c, 0, 2);
        try_cuts(&c, 0, c.model->layer_count, try_orders);
        set_kinds(&c);
        assert_near(optimized(&c, true), c.best, 1e-8);
        reordered += optimized(&c, false) < 0.999 * c.best;
        free_case(&c);
    }
    assert_true(reordered > CASES / 4);
}

static void try_blocks(Case *c, int rank)
{
    if (rank < c->ranks) {
        for (c->blocks[rank] = 0; c->blocks[rank] <= c->sizes[rank]; c->blocks[rank]++)
            try_blocks(c, rank + 1);
        return;
    }
    int any[MOST_RANKS];
    for (int r = 0; r < c->ranks; r++)
        any[r] = c->blocks[r] > 0;
    set_list(c, SET_RECOMPUTE, any, (const char *[]){"none", "full"});
    set_list(c, SET_RECOMPUTE_LAYERS, c->blocks, NULL);
    try_plan(c);
}

static void auto_recomputation_is_the_best_by_hand(void **state)
{
    enum { CASES = 20 };
    int needed = 0;
    for (int number = 0; number < CASES; number++) {
        Case c = make_case(number, 3, number % 2 ? "1f1b" : "gpipe");
        setting_give(&c.settings, SET_MEMORY, pick(&c, 150, 300) * 1e6);
        double without = optimized(&c, false);
        setting_give(&c.settings, SET_RECOMPUTE, RECOMPUTE_AUTO);
        double chosen = optimized(&c, false);
        try_cuts(&c, 0, c.model->layer_count, try_blocks);
        assert_near(chosen, c.best, 1e-8);
        needed += without < 0.999 * c.best;
        free_case(&c);
    }
    assert_true(needed > CASES / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unlike_gpus_stand_in_the_best_order),
        cmocka_unit_test(auto_recomputation_is_the_best_by_hand),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
