#include "support/support.h"

#include "predict/simulate.h"

#include <glob.h>

static const char *order_text(int schedule, Shape shape)
{
    Buffer text = {0};
    for (int rank = 0; rank < shape.ranks; rank++) {
        Actions actions = {0};
        schedule_table[schedule].order(shape, rank, &actions);
        for (int i = 0; i < actions.count; i++) {
            Action action = actions.items[i];
            bool closes = i && actions.items[i - 1].fused;
            buffer_printf(&text, "%s%d%c%d%s", action.fused ? "(" : "", action.stage,
                          "FBIW"[action.kind], action.microbatch, closes ? ")OVERLAP_F_B" : "");
            buffer_puts(&text, action.fused ? ";" : i + 1 < actions.count ? "," : "\n");
        }
        free(actions.items);
    }
    return keep(buffer_take(&text));
}

static void small_orders(void **state)
{
    assert_string_equal(order_text(SCHEDULE_1F1B, (Shape){2, 1, 3}),
                        "0F0,0F1,0B0,0F2,0B1,0B2\n1F0,1B0,1F1,1B1,1F2,1B2\n");
    assert_string_equal(order_text(SCHEDULE_INTERLEAVED, (Shape){2, 2, 2}),
                        "0F0,0F1,2F0,2F1,2B0,2B1,0B0,0B1\n1F0,1F1,3F0,3B0,3F1,3B1,1B0,1B1\n");
    assert_string_equal(order_text(SCHEDULE_ZBV, (Shape){2, 2, 1}),
                        "0F0,3F0,3I0,3W0,0I0,0W0\n1F0,2F0,2I0,2W0,1I0,1W0\n");
    assert_string_equal(order_text(SCHEDULE_SERVE, (Shape){2, 1, 2}), "0F0,0F1\n1F0,1F1\n");
}

static void orders_are_those_of_pytorch(void **state)
{
    const char *folder = shared("schedules");
    for (int schedule = SCHEDULE_GPIPE; schedule < SCHEDULE_SERVE; schedule++) {
        glob_t files;
        const char *name = setting_choice(SET_SCHEDULE, schedule);
        assert_int_equal(glob(keep(text_format("%s/%s_p*.csv", folder, name)), 0, NULL, &files), 0);
        for (size_t i = 0; i < files.gl_pathc; i++) {
            char *at = strstr(files.gl_pathv[i] + strlen(folder), "_p");
            Shape shape = {.ranks = (int)strtol(at + 2, &at, 10)};
            shape.chunks = (int)strtol(at + 2, &at, 10);
            shape.microbatches = (int)strtol(at + 2, &at, 10);
            assert_string_equal(order_text(schedule, shape), slurp(files.gl_pathv[i]));
        }
        globfree(&files);
    }
}

/* What each chunk holds at its rank's first backward. */
static void check_warmup(const Schedule *schedule, Shape shape, int rank)
{
    Actions order = {0};
    schedule->order(shape, rank, &order);
    for (int chunk = 0; chunk < shape.chunks; chunk++) {
        int held = 0, stage = schedule_stage_of(schedule, shape.ranks, rank, chunk);
        for (int i = 0; order.items[i].kind == ACTION_FORWARD; i++)
            held += order.items[i].stage == stage;
        assert_int_equal(schedule->warmup(shape, rank, chunk), held);
    }
    free(order.items);
}

/* Each micro-batch goes forward, then backward whole or in two parts, once in every stage. */
static void check_complete(const Schedule *schedule, Shape shape)
{
    static const int before[] = {0, 1, 1, 2}, after[] = {1, 3, 2, 3}; /* by ActionKind */
    Timetable timetable;
    Error error;
    if (!timetable_build(&timetable, schedule, shape, &error))
        fail_test("%s", error.message);
    int cells = shape.ranks * shape.chunks * shape.microbatches, *progress = NEW(int, cells);
    for (int i = 0; i < timetable.actions.count; i++) {
        Action action = timetable.actions.items[i];
        int *cell = &progress[action.stage * shape.microbatches + action.microbatch];
        assert_int_equal(*cell, before[action.kind]);
        *cell = after[action.kind];
    }
    for (int i = 0; i < cells; i++)
        assert_int_equal(progress[i], schedule->forward_only ? 1 : 3);
    for (int rank = 0; rank < shape.ranks && !schedule->forward_only; rank++)
        check_warmup(schedule, shape, rank);
    free(progress);
    timetable_free(&timetable);
}

static void every_shape_runs_to_its_end(void **state)
{
    for (int id = SCHEDULE_GPIPE; id < SCHEDULE_COUNT; id++) {
        const Schedule *schedule = &schedule_table[id];
        for (int chunks = 1; chunks <= 4; chunks++)
            for (int ranks = 1; ranks <= 9; ranks++)
                for (int m = 1; m <= 40; m++)
                    if (!schedule->fixed_chunks || chunks == schedule->usual_chunks)
                        check_complete(schedule, (Shape){ranks, chunks, m});
    }
}

/* With free transfers, and forward, input gradient and weight gradient of 1 ms in each stage. */
static double step_ms(int schedule, Shape shape)
{
    StageTimes stages[32];
    double end_ms[8], last_ms = 0;
    for (int s = 0; s < COUNT_OF(stages); s++)
        stages[s] = (StageTimes){1, schedule == SCHEDULE_SERVE ? 0 : 2, 1, 0};
    Timetable timetable;
    assert_true(timetable_build(&timetable, &schedule_table[schedule], shape, NULL));
    simulate(&timetable, stages, false, end_ms, NULL);
    timetable_free(&timetable);
    for (int rank = 0; rank < shape.ranks; rank++)
        last_ms = fmax(last_ms, end_ms[rank]);
    return last_ms;
}

static void bubbles_are_the_published_ones(void **state)
{
    assert_close(step_ms(SCHEDULE_GPIPE, (Shape){4, 1, 16}), (16 + 3) * 3);
    assert_close(step_ms(SCHEDULE_1F1B, (Shape){4, 1, 16}), (16 + 3) * 3);
    assert_close(step_ms(SCHEDULE_1F1B, (Shape){4, 1, 2}), (2 + 3) * 3);
    assert_close(step_ms(SCHEDULE_INTERLEAVED, (Shape){4, 3, 16}), (16 * 3 + 3) * 3);
    assert_close(step_ms(SCHEDULE_SERVE, (Shape){4, 1, 16}), 16 + 3);
    /* The last rank waits only for its first input. */
    assert_close(step_ms(SCHEDULE_INTERLEAVED_ZB, (Shape){4, 2, 16}), 16 * 2 * 3 + 3);
    assert_close(step_ms(SCHEDULE_ZBV, (Shape){4, 2, 16}), 16 * 2 * 3 + 3);
}

static void spans_show_blocked_transfers(void **state)
{
    const StageTimes stages[] = {{.forward_ms = 2, .backward_ms = 4, .send_ms = 1, .return_ms = 1},
                                 {.forward_ms = 3, .backward_ms = 5}};
    Timetable timetable;
    Spans spans = {0};
    Buffer text = {0};
    double end_ms[2];
    assert_true(
        timetable_build(&timetable, &schedule_table[SCHEDULE_1F1B], (Shape){2, 1, 1}, NULL));
    simulate(&timetable, stages, false, end_ms, &spans);
    for (const TimeSpan *span = spans.items; span < spans.items + spans.count; span++)
        buffer_printf(&text, "%d%c%g-%g ", span->rank, "csr"[span->kind], span -> start_ms,
                      span -> end_ms);
    assert_string_equal(keep(buffer_take(&text)),
                        "0c0-2 0s2-3 1r2-3 1c3-6 1c6-11 1s11-12 0r11-12 0c12-16 ");
    free(spans.items);
    timetable_free(&timetable);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_orders),
        cmocka_unit_test(orders_are_those_of_pytorch),
        cmocka_unit_test(every_shape_runs_to_its_end),
        cmocka_unit_test(bubbles_are_the_published_ones),
        cmocka_unit_test(spans_show_blocked_transfers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
