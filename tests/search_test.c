/* What the optimizer chooses beside the cuts, and the search over settings. */
#include "support/support.h"

#include "optimize/shortlist.h"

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

/* Its list, without what the clock decides. */
static const char *list_with_threads(const char *job, const char *threads)
{
    setenv("STAGECUT_THREADS", threads, 1);
    Run result = run("%s --time-limit 3600 -c search", job);
    unsetenv("STAGECUT_THREADS");
    assert_null(strstr(result.out, "ran out"));
    return result.out;
}

static void threads_change_nothing(void **state)
{
    const char *job =
        keep(text_format("%s --gpus 12 --gpus-per-node 4 --global-batch 24 --memory 5GB",
                         scratch("tiny.json", TINY)));
    const char *alone = list_with_threads(job, "1");
    assert_contains(alone, "no pipeline");
    assert_string_equal(list_with_threads(job, "2"), alone);
    assert_string_equal(list_with_threads(job, "7"), alone);
}

static void the_list_has_unlike_plans_that_leave_the_headroom(void **state)
{
    const Json *rows = at(run_json("%s --gpus 8 --global-batch 32 --seq-len 8192 --memory 8GB "
                                   "--time-limit 3600 --search",
                                   scratch("tiny.json", TINY)),
                          "search");
    assert_true(json_count(rows) >= 5);
    Strings layouts = {0};
    for (int i = 0; i < json_count(rows); i++) {
        const Json *row = json_item(rows, i);
        assert_true(number_at(row, "peak_bytes") <= 0.95 * 8e9);
        assert_string_equal(at(row, "precision")->string, "bf16");
        strings_add_once(&layouts, "%s %g %g %s", at(row, "schedule")->string, number_at(row, "tp"),
                         number_at(row, "ranks"),
                         text_equal(at(row, "name")->string, "most room") ? "room" : "");
    }
    assert_int_equal(layouts.count, json_count(rows));
    strings_free(&layouts);
}

static Trial trial_with(Model *model, double merit, int tp, int stages, double peak_bytes)
{
    Trial trial = {.model = model,
                   .settings = settings_default(),
                   .plan = {.stage_count = stages},
                   .ranks = stages,
                   .merit = merit,
                   .peak_bytes = peak_bytes,
                   .capacity_bytes = 100,
                   .fits = true};
    trial.settings.tp = tp;
    trial.settings.chunks = 1;
    return trial;
}

static bool prefers(Trial slower, Trial faster)
{
    Trial both[] = {faster, slower};
    return shortlist_first(&(Trials){.items = both, .count = 2}) == &both[1];
}

static void of_nearly_equal_plans_it_takes_the_simpler(void **state)
{
    Model *model = model_new();
    Trial best = trial_with(model, 100, 2, 16, 90);
    assert_true(prefers(trial_with(model, 99.1, 1, 16, 94), best));  /* without tp */
    assert_true(prefers(trial_with(model, 99.1, 2, 8, 94), best));   /* half the stages */
    assert_true(prefers(trial_with(model, 99.1, 2, 16, 70), best));  /* more room */
    assert_false(prefers(trial_with(model, 99.1, 2, 15, 94), best)); /* hardly simpler */
    assert_false(prefers(trial_with(model, 98.9, 1, 2, 10), best));  /* too slow */
    model_release(model);
}

/* With four stages given, the gain of another count is not on offer. */
static void new_cuts_gain_nothing_on_a_proven_plan(void **state)
{
    const char *out = run("%s --gpus 4 --stages 4 --schedule 1f1b --time-limit 3600 --optimize",
                          scratch("tiny.json", TINY))
                          .out;
    assert_contains(out, "proven best");
    assert_contains(out, "as it is                 no change                no change\n");
}

/* A batch that is not given follows from the flags, and so would change with them. */
static void a_remedy_names_the_batch_that_it_was_found_for(void **state)
{
    const char *job = "example:resnet18 --schedule gpipe --stages 2 --gpus 4 --memory 4GB "
                      "--recompute full --optimize --time-limit 60";
    const Json *json = run_json("%s", job);
    const char *flags = strstr(at(json, "prediction.misfit")->string, "(--") + 1;
    assert_contains(flags, "--global-batch");
    const Json *cured = run_json("%s %.*s", job, (int)strcspn(flags, ")"), flags);
    assert_true(json_flag(at(cured, "prediction"), "fits", false));
    assert_close(number_at(cured, "settings.global_batch"),
                 number_at(json, "settings.global_batch"));
}

/* The target refuses replicas whatever the cuts, so no cuts need be tried. */
static void a_shape_that_the_target_refuses_is_passed_over(void **state)
{
    const char *job = "example:llama3-70b --target device-map --gpu H100 --gpus 64 --time-limit 20";
    assert_close(number_at(run_json("%s --search", job), "settings.replicas"), 1);
}

/* An equal plan rules the optimizer out, and so must not give way to a slower, roomier one. */
static void the_search_keeps_the_speed_that_ruled_the_optimizer_out(void **state)
{
    const char *job = keep(text_format("%s --schedule serve --gpus 12 --gpu T4 --memory 900GB "
                                       "--inter-bandwidth 100GB/s --time-limit 20",
                                       shared("corpus/pasted/vgg16-torchviz.gv")));
    assert_true(merit_of(keep(text_format("%s --search", job))) >=
                merit_of(keep(text_format("%s --optimize", job))));
}

static void a_time_out_is_not_called_impossible(void **state)
{
    Run late = run("example:llama3-70b --gpus 4 --schedule 1f1b --optimize --time-limit 0");
    assert_contains(late.err, "time ran out before a remedy was found");
    assert_contains(run("example:llama3-70b --gpus 4 -c search --time-limit 0").out,
                    "Time ran out");
}

static void a_search_says_that_time_ran_out(void **state)
{
    const Json *found =
        run_json("example:llama3-8b --gpu H100 --gpus 64 --zero 1 --search --time-limit 0");
    assert_true(json_flag(at(found, "optimizer"), "timed_out", false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(auto_recomputes_the_least_that_fits),
        cmocka_unit_test(unlike_gpus_take_the_best_order),
        cmocka_unit_test(threads_change_nothing),
        cmocka_unit_test(the_list_has_unlike_plans_that_leave_the_headroom),
        cmocka_unit_test(of_nearly_equal_plans_it_takes_the_simpler),
        cmocka_unit_test(new_cuts_gain_nothing_on_a_proven_plan),
        cmocka_unit_test(a_remedy_names_the_batch_that_it_was_found_for),
        cmocka_unit_test(a_shape_that_the_target_refuses_is_passed_over),
        cmocka_unit_test(the_search_keeps_the_speed_that_ruled_the_optimizer_out),
        cmocka_unit_test(a_time_out_is_not_called_impossible),
        cmocka_unit_test(a_search_says_that_time_ran_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
