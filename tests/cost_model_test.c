/* The cost model of profiles, against values worked out by hand. */
#include "support/support.h"

#define HEADER "name,forward_ms,backward_ms,output_bytes,parameter_bytes,saved_bytes,inputs\n"

/* b's output skips c. At 1 GB/s, 1 MB takes 1 ms. */
static const char skip[] = HEADER "a,2,4,3e6,12e6,5e6,\n"
                                  "b,1,5,2e6,6e6,7e6,a\n"
                                  "c,1,2,1e6,0,1e6,b\n"
                                  "d,1,1,4e3,9e6,2e6,b c\n";
static const char equal[] = HEADER "a,1,2,1e6,0,8e6,\n"
                                   "b,1,2,1e6,0,8e6,a\n"
                                   "c,1,2,1e6,0,8e6,b\n"
                                   "d,1,2,1e6,0,8e6,c\n";

static const Json *plan(const char *table, const char *arguments)
{
    return run_json("%s --bandwidth 1GB/s %s", scratch("layers.csv", table), arguments);
}

static double step_ms(const char *table, const char *arguments)
{
    return number_at(plan(table, arguments), "prediction.step_ms");
}

static void pipedream_period(void **state)
{
    const Json *json = plan(skip, "--schedule pipedream --split 2,1,1 --replicas 3,1,1");
    assert_close(number_at(json, "stages.0.compute_ms"), 12);
    assert_close(number_at(json, "stages.0.send_bytes"), 2e6); /* once for two consumers */
    assert_close(number_at(json, "stages.1.send_bytes"), 3e6); /* and again at the next cut */
    assert_close(number_at(json, "prediction.period_ms"), (12 + 2 * 2.0 / 3 * 18) / 3);
    assert_close(number_at(json, "prediction.bubble"), 1 - 17.0 / (12 * 5));
    assert_true(isnan(number_at(json, "prediction.step_ms")));

    json = plan(skip, "--schedule pipedream --split 3,1 --replicas 3,2 --compression 0.1");
    assert_close(number_at(json, "prediction.period_ms"), 3 / 0.1 / 2);
    json = plan(skip, "--schedule pipedream --split 2,2 --overlap off");
    assert_close(number_at(json, "prediction.period_ms"), 12 + 2 * 2);
}

static void pipedream_memory(void **state)
{
    const Json *json = plan(skip, "--schedule pipedream --split 2,1,1 --replicas 3,1,1 "
                                  "--optimizer adam --reserve 1MB");
    assert_close(number_at(json, "stages.0.in_flight"), 2); /* 5 GPUs over 3 */
    assert_close(number_at(json, "ranks.0.memory.weights"), 2 * 18e6);
    assert_close(number_at(json, "ranks.0.memory.gradients"), 18e6);
    assert_close(number_at(json, "ranks.0.memory.optimizer"), 2 * 18e6);
    assert_close(number_at(json, "ranks.0.memory.activations"), 2 * 12e6);
    assert_close(number_at(json, "ranks.0.memory.total"), 114e6 + 1e6 + 2e6);
    assert_close(number_at(json, "ranks.1.memory.other"), 1e6 + 2 * 2e6 + 3e6);
}

static void two_buffers_sync_once_a_batch(void **state)
{
    const Json *json = plan(skip, "--schedule 2bw --split 2,1,1 --replicas 2 --microbatches 6");
    assert_close(number_at(json, "prediction.period_ms"), (12 + 18.0 / 6) / 2);
    assert_close(number_at(json, "ranks.0.memory.weights"), 2 * 18e6);
}

static void equal_stages_with_free_transfers(void **state)
{
    const char *line = "--split 1,1,1,1 --compression inf --microbatches";
    for (int m = 1; m <= 9; m += 4) {
        const Json *gpipe = plan(equal, keep(text_format("%s %d --schedule gpipe", line, m)));
        const Json *ones = plan(equal, keep(text_format("%s %d --schedule 1f1b", line, m)));
        assert_close(number_at(gpipe, "prediction.step_ms"), (m + 3) * 3);
        assert_close(number_at(ones, "prediction.step_ms"), (m + 3) * 3);
        assert_close(number_at(ones, "prediction.bubble"), 3.0 / (m + 3));
        assert_close(number_at(gpipe, "ranks.1.memory.activations"), m * 8e6);
        assert_close(number_at(ones, "ranks.1.memory.activations"), MIN(m, 3) * 8e6);
    }
}

static void a_step_too_large_to_list_keeps_its_formula(void **state)
{
    const Json *json = plan(equal, "--split 1,1,1,1 --compression inf --microbatches 1000000");
    assert_close(number_at(json, "prediction.step_ms"), 1000003 * 3);
    assert_close(number_at(json, "stages.1.in_flight"), 3);
    json = plan(equal, "--split 1,1,1,1 --schedule zbv --microbatches 1000000");
    assert_close(number_at(json, "stages.3.in_flight"), 1);
}

static void transfers_block_both_ends_without_overlap(void **state)
{
    /* Two stages of 2 + 4 ms, and 1 ms each way. */
    assert_close(step_ms(equal, "--split 2,2 --microbatches 1 --overlap off"), 12 + 2);
    assert_close(step_ms(equal, "--split 2,2 --microbatches 3 --schedule gpipe --overlap on"),
                 4 * 6 + 2);
    assert_close(step_ms(equal, "--split 2,2 --microbatches 3 --schedule gpipe --overlap off"),
                 4 * 6 + 2 + 2 * 2);
}

static void replicas_sync_after_the_last_backward(void **state)
{
    const char *line = "--split 4 --microbatches 2 --replicas";
    const Json *four = plan(skip, keep(text_format("%s 4", line)));
    double alone_ms = step_ms(skip, keep(text_format("%s 1", line)));
    assert_true(alone_ms > 2 * 17 && alone_ms < 2 * 17 + 1); /* the optimizer's step */
    assert_close(number_at(four, "prediction.step_ms"), alone_ms + 2 * 0.75 * 27);
    assert_close(number_at(four, "prediction.period_ms"), (alone_ms + 2 * 0.75 * 27) / 8);
}

static void chunks_share_a_rank(void **state)
{
    const Json *json =
        plan(equal, "--split 1,1,1,1 --schedule interleaved --microbatches 4 --compression inf");
    assert_close(number_at(json, "prediction.step_ms"), (4 * 2 + 1) * 3);
    assert_close(number_at(json, "ranks.0.stages.1"), 2);
    assert_close(number_at(json, "ranks.0.memory.activations"), 5 * 8e6); /* warm-up of 4 */
    assert_close(number_at(json, "ranks.1.memory.activations"), 3 * 8e6);
    json = plan(equal, "--split 1,1,1,1 --schedule dualpipev");
    assert_close(number_at(json, "ranks.0.stages.1"), 3);
    assert_close(number_at(json, "stages.1.send_ms"), 0); /* the bottom of the V */
}

static void recomputation_keeps_a_stages_input(void **state)
{
    const Json *json = plan(equal, "--split 1,2,1 --recompute full");
    assert_close(number_at(json, "stages.1.compute_ms"), 2 * (1 + 1 + 2));
    assert_close(number_at(json, "ranks.1.memory.activations"), 16e6);
    const Json *bare = plan(equal, "--split 1,2,1 --recompute full --reserve 0");
    assert_true(number_at(bare, "ranks.1.memory.other") >= 2 * 1e6);
}

static void memory_decides_the_exit_status(void **state)
{
    const char *file = scratch("layers.csv", equal);
    assert_int_equal(run("%s --split 4 --reserve 0 --memory 32MB", file).status, 0);
    assert_int_equal(run("%s --split 4 --reserve 0 --memory 31.9MB", file).status, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pipedream_period),
        cmocka_unit_test(pipedream_memory),
        cmocka_unit_test(two_buffers_sync_once_a_batch),
        cmocka_unit_test(equal_stages_with_free_transfers),
        cmocka_unit_test(a_step_too_large_to_list_keeps_its_formula),
        cmocka_unit_test(transfers_block_both_ends_without_overlap),
        cmocka_unit_test(replicas_sync_after_the_last_backward),
        cmocka_unit_test(chunks_share_a_rank),
        cmocka_unit_test(recomputation_keeps_a_stages_input),
        cmocka_unit_test(memory_decides_the_exit_status),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
