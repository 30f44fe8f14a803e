/* What the optimizer chooses beside the cuts, and the search over settings. */
#include "support/support.h"

static const char TINY[] =
    "{\"model_type\": \"llama\", \"num_hidden_layers\": 4, \"hidden_size\": 1024, "
    "\"num_attention_heads\": 2, \"intermediate_size\": 4096, \"vocab_size\": 8000}";
static const char FOUR_STAGES[] =
    "example:llama3-8b --gpu H100 --split 9,8,8,9 --seq-len 8192 --memory 58GB --headroom 0";

/* Its samples a second; 0 if it is refused or does not fit. */
static double merit_of(const char *arguments)
{
    Run result = run("%s --json", arguments);
    if (result.status)
        return 0;
    Json *json = json_parse("", result.out, result.out, NULL, NULL);
    double merit = number_at(json, "prediction.samples_per_s");
    json_free(json);
    return merit;
}

static bool stage_fits(const int *blocks, int stage)
{
    Run result = run("%s --recompute full --recompute-layers %d,%d,%d,%d --json", FOUR_STAGES,
                     blocks[0], blocks[1], blocks[2], blocks[3]);
    Json *json = json_parse("", result.out, result.out, NULL, NULL);
    bool fits = number_at(json, "ranks.%d.memory.total", stage) <= 58e9;
    json_free(json);
    return fits;
}

static void auto_recomputes_the_least_that_fits(void **state)
{
    int blocks[4] = {0};
    for (int s = 0; s < 4; s++)
        while (blocks[s] < 8 && !stage_fits(blocks, s))
            blocks[s]++;
    assert_true(blocks[0] > blocks[2] && blocks[0] < 8);
    double by_hand =
        merit_of(keep(text_format("%s --recompute full --recompute-layers %d,%d,%d,%d", FOUR_STAGES,
                                  blocks[0], blocks[1], blocks[2], blocks[3])));
    assert_true(by_hand > 0);
    assert_close(merit_of(keep(text_format("%s --recompute auto", FOUR_STAGES))), by_hand);
    assert_contains(run("%s --recompute auto --target megatron --export megatron", FOUR_STAGES).out,
                    "--recompute-method block");
    assert_refused(run("example:llama3-8b --schedule pipedream --recompute auto"), 2,
                   "synchronous");
}

static void unlike_gpus_take_the_best_order(void **state)
{
    static const char *const orders[] = {"H100,A100-40,A100-40", "A100-40,H100,A100-40",
                                         "A100-40,A100-40,H100"};
    const char *job =
        keep(text_format("%s --stages 3 --microbatches 4", scratch("tiny.json", TINY)));
    double best = 0, worst = INFINITY;
    for (int i = 0; i < COUNT_OF(orders); i++) {
        double merit = merit_of(keep(text_format("%s --gpu %s -c balance", job, orders[i])));
        best = fmax(best, merit);
        worst = fmin(worst, merit);
    }
    assert_true(worst < 0.99 * best);
    for (int i = 0; i < COUNT_OF(orders); i++)
        assert_close(merit_of(keep(text_format("%s --gpu %s --optimize", job, orders[i]))), best);
}

static double best_of_all(const char *job)
{
    static const char *const schedules[] = {"gpipe",
                                            "1f1b",
                                            "interleaved",
                                            "interleaved --chunks 3",
                                            "interleaved-zb",
                                            "interleaved-zb --chunks 3",
                                            "zbv",
                                            "dualpipev"};
    double best = 0;
    for (int tp = 1; tp <= 2; tp++)
        for (int zero = 0; zero <= 2; zero++)
            for (int s = 0; s < COUNT_OF(schedules); s++)
                best = fmax(
                    best, merit_of(keep(text_format("%s --tp %d --zero %d --schedule %s --optimize",
                                                    job, tp, zero, schedules[s]))));
    return best;
}

/* It may give up 1% for a simpler plan, but nothing against the settings that it started with. */
static void the_search_equals_trying_everything(void **state)
{
    uint64_t seed = 15;
    for (int number = 0; number < 4; number++) {
        int gpus = random_between(&seed, 2, 4), batch = 4 * random_between(&seed, 1, 3);
        int rate = 1 << random_between(&seed, 0, 7);
        const char *job = keep(text_format(
            "%s --gpus %d --global-batch %d --bandwidth %dGB/s --cp 1 --microbatch-size 1 "
            "--recompute none --time-limit 60",
            scratch("tiny.json", TINY), gpus, batch, rate));
        const Json *found = run_json("%s --search", job);
        double merit = number_at(found, "prediction.samples_per_s");
        assert_false(json_flag(at(found, "optimizer"), "timed_out", true));
        assert_true(merit >= 0.99 * best_of_all(job));
        assert_true(merit >= (1 - 1e-9) * merit_of(keep(text_format("%s --optimize", job))));
    }
}

static void a_search_says_that_time_ran_out(void **state)
{
    const Json *found =
        run_json("example:llama3-8b --gpu H100 --gpus 64 --zero 1 --search --time-limit 0");
    assert_true(json_flag(at(found, "optimizer"), "timed_out", false));
}

/* More bandwidth or memory never hurts, the optimizer never loses, and its bound holds. */
static void better_hardware_and_cuts_are_no_worse(void **state)
{
    static const char *const schedules[] = {"pipedream", "gpipe", "1f1b", "interleaved", "zbv"};
    uint64_t seed = 3;
    for (int number = 0; number < 20; number++) {
        int ranks = random_between(&seed, 1, 3), rate = random_between(&seed, 1, 50);
        int megabytes = random_between(&seed, 3000, 6000);
        const char *job =
            keep(text_format("%s --schedule %s --stages %d --gpus %d --headroom 0 --time-limit 60",
                             scratch("tiny.json", TINY), schedules[number % 5], ranks, ranks));
        const char *given =
            keep(text_format("%s --bandwidth %dGB/s --memory %dMB", job, rate, megabytes));
        double start = merit_of(given), best = merit_of(keep(text_format("%s --optimize", given)));
        assert_true(best >= start * (1 - 1e-9));
        assert_true(merit_of(keep(text_format("%s --bandwidth %dGB/s --memory %dMB", job, 2 * rate,
                                              megabytes))) >= start * (1 - 1e-9));
        const Json *roomy = run_json("%s --bandwidth %dGB/s --memory 1000GB --optimize", job, rate);
        assert_true(number_at(roomy, "prediction.samples_per_s") >= best * (1 - 1e-9));
        assert_true(number_at(roomy, "optimizer.lower_bound_ms") <=
                    (1 + 1e-9) * number_at(roomy, number % 5 ? "prediction.step_ms"
                                                             : "prediction.period_ms"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(auto_recomputes_the_least_that_fits),
        cmocka_unit_test(unlike_gpus_take_the_best_order),
        cmocka_unit_test(the_search_equals_trying_everything),
        cmocka_unit_test(a_search_says_that_time_ran_out),
        cmocka_unit_test(better_hardware_and_cuts_are_no_worse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
