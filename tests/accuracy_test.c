/* Keeps the predictions as close to measured runs as stagecut-accuracy(7) says that they are. */
#include "support/support.h"

#include "accuracy/served.h"

static void errors_are_within_their_goals(void **state)
{
    static const struct {
        const char *set;
        double time, memory; /* in percent; 0 for no goal */
        bool of_mean;        /* else of the median */
    } goals[] = {{"sailor", 7, 7, true},
                 {"vtrain-single", 8, 0, true},
                 {"vtrain-multi", 11, 0, true},
                 {"selene", 5, 0, true},
                 {"simumax", 5, 5, true},
                 {"bridge-dense", 7},
                 {"dgxc", 7},
                 {"nemo-long", 7},
                 {"torchtitan", 7, 8},
                 {"llm-foundry", 7},
                 {"simumax2", 5, 2},
                 {"zero-bubble", 5},
                 {"nanotron", 10, 8},
                 {"bridge-moe", 12}};
    MeasuredRuns runs = {0};
    Error error;
    if (!runs_read(shared("measured"), &runs, &error) ||
        !runs_read(shared("measured/training"), &runs, &error))
        fail_test("%s", error.message);
    for (int i = 0; i < 2 * COUNT_OF(goals); i++) {
        bool memory = i % 2;
        Score score = runs_score(&runs, goals[i / 2].set, memory);
        double percent = goals[i / 2].of_mean ? score.mean : score.median,
               goal = memory ? goals[i / 2].memory : goals[i / 2].time;
        if (goal && !(percent <= goal))
            fail_test("%s is off by %.2f%%", goals[i / 2].set, percent);
    }
    Guidance guidance = runs_guidance(&runs);
    assert_int_equal(guidance.failed_picks, 0);
    assert_true(guidance.pick_loss <= 5 && guidance.refused <= 9);
    assert_true(guidance.accepted <= 0.2 * guidance.out_of_memory);
    runs_free(&runs);
}

static void serving_is_within_its_goals(void **state)
{
    static const struct {
        const char *set;
        ServedFigure figure;
        double median; /* in percent */
    } goals[] = {{"inferencex-dense", SERVED_TPOT, 7},   {"llamacpp", SERVED_TPOT, 10},
                 {"nvidia-sweep", SERVED_TPOT, 12},      {"inferencex-moe", SERVED_TPOT, 15},
                 {"trtllm-0.12", SERVED_THROUGHPUT, 10}, {"trtllm-1.0", SERVED_THROUGHPUT, 10},
                 {"llamacpp", SERVED_TTFT, 25},          {"inferencex-dense", SERVED_TTFT, 30},
                 {"capacity", SERVED_KV_TOKENS, 2},      {"capacity", SERVED_WEIGHTS, 2}};
    ServedRuns runs = {0};
    Error error;
    if (!served_read(shared("measured"), &runs, &error))
        fail_test("%s", error.message);
    for (int i = 0; i < COUNT_OF(goals); i++) {
        double median = served_score(&runs, goals[i].set, goals[i].figure).median;
        if (!(median <= goals[i].median))
            fail_test("%s of %s is off by %.2f%%", served_names[goals[i].figure], goals[i].set,
                      median);
    }
    assert_true(served_misjudged(&runs, false) <= 0.02 * runs.count);
    assert_int_equal(served_misjudged(&runs, true), 0);
    served_free(&runs);
}

static double first_constant_error(void *subject, const Constants *constants)
{
    return log(constants->items[0].value / *(double *)subject);
}

static void a_fit_finds_the_median_and_leaves_the_rest(void **state)
{
    double wanted[] = {0.49, 0.5, 0.51, 0.5, 0.05};
    Sample items[COUNT_OF(wanted)];
    for (int i = 0; i < COUNT_OF(wanted); i++)
        items[i] = (Sample){
            .error = first_constant_error, .subject = &wanted[i], .owners = {"T4"}, .weight = 1};
    Constants constants = {0};
    constants_add(&constants, "T4", false, "memory_efficiency launch_overhead");
    fit(&constants, 0, &(Samples){items, COUNT_OF(items)});
    assert_near(constants.items[0].value, 0.5, 0.01);
    Buffer text = {0};
    constants_write(&constants, "", &text);
    assert_contains(text.data, "[T4]\nmemory_efficiency = 0.");
    assert_null(strstr(text.data, "launch"));
    buffer_free(&text);
    free(constants.items);
}

static void errors_are_absolute(void **state)
{
    const char *table =
        scratch("one.csv", "name,forward_ms,backward_ms,output_bytes,parameter_bytes\n"
                           "a,2,4,0,0\n");
    scratch("runs.csv",
            "set,id,model,arguments,step_ms,peak_bytes,reference_step_ms,reference_peak_bytes\n"
            "x,high,one.csv,--microbatches 1,5,,5,\n"
            "x,low,one.csv,\"--microbatches 2 --split 1\",24,2e9,36,\n"
            "x,right,one.csv,--microbatches 3,18,,18,\n");
    MeasuredRuns runs = {0};
    assert_true(runs_read(keep(text_slice(table, strrchr(table, '/') - table)), &runs, NULL));
    Score time = runs_score(&runs, "x", false), memory = runs_score(&runs, "x", true);
    assert_close(time.mean, 70.0 / 3);
    assert_close(time.median, 20);
    assert_close(time.worst, 50);
    assert_close(time.reference_mean, 50.0 / 3);
    assert_int_equal(memory.count, 1);
    assert_close(memory.mean, 50); /* the reserve alone */
    runs_free(&runs);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_are_within_their_goals),
        cmocka_unit_test(serving_is_within_its_goals),
        cmocka_unit_test(a_fit_finds_the_median_and_leaves_the_rest),
        cmocka_unit_test(errors_are_absolute),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
