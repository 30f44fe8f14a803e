/* Keeps the predictions as close to measured runs as stagecut-model(7) says that they are. */
#include "support/support.h"

#include "accuracy/runs.h"

static void errors_are_no_worse_than_published(void **state)
{
    static const struct {
        const char *set;
        bool memory;
        double percent;
    } published[] = {{"sailor", false, 6.1},        {"sailor", true, 5.2},
                     {"vtrain-single", false, 6.3}, {"vtrain-multi", false, 7.2},
                     {"selene", false, 1.1},        {"simumax", false, 2.7},
                     {"simumax", true, 0.3}};
    MeasuredRuns runs = {0};
    Error error;
    if (!runs_read(shared("measured"), &runs, &error) || !runs_predict(&runs, &error))
        fail_test("%s", error.message);
    for (int i = 0; i < COUNT_OF(published); i++) {
        Score score = runs_score(&runs, published[i].set, published[i].memory);
        if (!(score.mean < published[i].percent + 0.05))
            fail_test("%s is off by %.2f%%", published[i].set, score.mean);
    }
    runs_free(&runs);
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
    assert_true(runs_predict(&runs, NULL));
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
        cmocka_unit_test(errors_are_no_worse_than_published),
        cmocka_unit_test(errors_are_absolute),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
