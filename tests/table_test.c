/* Profiler tables, opened alone. */
#include "support/support.h"

#define GPU_HEADER "Name  Self CPU  CPU total  Self CUDA  CUDA total  # of Calls\n---\n"

static const Json *layer_named(const Json *json, const char *start)
{
    for (int i = 0; i < json_count(at(json, "layers")); i++)
        if (text_starts(at(json, "layers.%d.name", i)->string, start))
            return at(json, "layers.%d", i);
    fail_test("no layer is called %s", start);
}

static double forward_ms(const Json *json)
{
    return sum_of(json, "layers", "forward_ms");
}

static double backward_ms(const Json *json)
{
    return sum_of(json, "layers", "backward_ms");
}

static const Json *open_text(const char *text)
{
    return run_json("%s", scratch("table", text));
}

static void nested_rows_count_once(void **state)
{
    const Json *json = run_json("%s", fixture("profiler/forward.txt"));
    assert_close(forward_ms(json), 15);
    const Json *convs = layer_named(json, "conv2d 4x8x8x8 * 8x8x3x3 (2 calls)");
    assert_close(number_at(convs, "forward_ms"), 8);
    assert_close(number_at(convs, "backward_ms"), 16);
    assert_close(number_at(convs, "output_bytes"), 4 * 2048);
    assert_close(number_at(convs, "saved_bytes"), 2 * 4 * 2048);
    assert_close(number_at(layer_named(json, "linear"), "forward_ms"), 1);
    assert_close(number_at(layer_named(json, "relu_"), "saved_bytes"), 0);
    assert_close(number_at(json, "model.parameters"), 216 + 16 + 2 * 576 + 5130);
    assert_string_equal(at(json, "model.device")->string, "cpu");
    assert_contains(warnings_of(json), "order is approximate");
    assert_contains(warnings_of(json), "forward-only");
    assert_null(strstr(warnings_of(json), "partial"));
}

static void backward_and_the_optimizer_are_told_apart(void **state)
{
    const Json *json = run_json("%s", fixture("profiler/training.txt"));
    assert_close(forward_ms(json), 15);
    assert_close(backward_ms(json), 26);
    assert_close(number_at(json, "model.details.optimizer_ms"), 1.5);
    assert_close(number_at(layer_named(json, "conv2d 4x3"), "backward_ms"), 5);
    assert_close(number_at(layer_named(json, "conv2d 4x8"), "backward_ms"), 15);
    assert_null(strstr(warnings_of(json), "forward-only"));
}

static void kernels_repeat_their_ops(void **state)
{
    const Json *json =
        open_text(GPU_HEADER "ProfilerStep*  1ms  9ms  0us  8ms  2\n"
                             "ProfilerStep*  0us  0us  8ms  8ms  2\n"
                             "aten::linear  1ms  8ms  0us  6ms  2\n"
                             "aten::addmm  7ms  7ms  6ms  6ms  2\n"
                             "void gemm<1, 2>(float*)  0us  0us  6ms  6ms  2\n"
                             "aten::gelu  1ms  1ms  2ms  2ms  2\n---\n"
                             "Self CPU time total: 10ms\nSelf CUDA time total: 8ms\n");
    assert_int_equal(json_count(at(json, "layers")), 2);
    assert_close(number_at(json, "layers.0.forward_ms"), 3); /* for each of two steps */
    assert_close(number_at(json, "layers.1.forward_ms"), 1);
    assert_true(isnan(number_at(json, "layers.0.output_bytes")));
    assert_int_equal(at(json, "model.device")->type, JSON_NULL);
}

static void kernels_show_without_the_hosts_columns(void **state)
{
    const Json *json = open_text("Name  Self CUDA  CUDA total\n---\n"
                                 "inference  0us  5ms\n"
                                 "aten::conv2d  0us  4ms\n"
                                 "aten::cudnn_convolution  4ms  4ms\n"
                                 "sgemm_32x32  4ms  4ms\n"
                                 "aten::relu  1ms  1ms\n---\n");
    assert_int_equal(json_count(at(json, "layers")), 2);
    assert_close(forward_ms(json), 5);
}

static void launches_repeat_their_ops_too(void **state)
{
    const Json *json = open_text(GPU_HEADER "aten::addmm  1ms  2ms  6ms  6ms  1\n"
                                            "cudaLaunchKernel  1ms  1ms  2ms  2ms  1\n"
                                            "---\nSelf CUDA time total: 6ms\n");
    assert_close(forward_ms(json), 6);
}

static void the_top_rows_are_partial(void **state)
{
    const Json *json =
        open_text(GPU_HEADER "aten::mm  1ms  1ms  8ms  8ms  8\n"
                             "aten::addmm  1ms  1ms  4ms  4ms  4\n"
                             "aten::_flash_attention_backw...  1ms  1ms  3ms  3ms  1\n"
                             "---\nSelf CUDA time total: 20ms\n");
    assert_close(forward_ms(json), 4);
    assert_close(backward_ms(json), 11);
    assert_close(number_at(json, "model.details.unlisted_ms"), 5);
    assert_contains(warnings_of(json), "partial: its rows hold 75.0%");
}

static void the_layout_of_2019_has_no_own_times(void **state)
{
    const Json *json = open_text("Name  CPU time  CUDA time  Calls  CPU total  CUDA total\n---\n"
                                 "conv2d  5.000us  0.000us  1  5.000us  0.000us\n"
                                 "convolution  4.000us  0.000us  1  4.000us  0.000us\n"
                                 "relu_  1.000us  0.000us  1  1.000us  0.000us\n"
                                 "conv2d  7.000us  0.000us  1  7.000us  0.000us\n"
                                 "convolution  6.000us  0.000us  1  6.000us  0.000us\n"
                                 "ReluBackward0  2.000us  0.000us  1  2.000us  0.000us\n"
                                 "threshold_backward  1.000us  0.000us  1  1.000us  0.000us\n");
    assert_close(forward_ms(json), 0.013);
    assert_close(backward_ms(json), 0.002);
}

static void untidy_tables_read_the_same(void **state)
{
    const char *clean = slurp(fixture("profiler/training.txt"));
    const char *line_ends[] = {
        "\r\n", " ", "\n\n", " | |\n| ", "\n[rank0]: ", "\n# ", "\033[0m\n\033[32m"};
    const Json *expected = open_text(clean);
    for (int i = 0; i < COUNT_OF(line_ends); i++) {
        Buffer text = {0};
        buffer_puts(&text, "epoch 1 took 3s\n```\n\033[1m");
        for (const char *at = clean; *at; at++)
            if (*at == '\n')
                buffer_puts(&text, line_ends[i]);
            else if (*at != ' ' || at[1] != ' ')
                buffer_putc(&text, *at);
        const Json *json = open_text(keep(buffer_take(&text)));
        assert_int_equal(json_count(at(json, "layers")), json_count(at(expected, "layers")));
        assert_close(number_at(json, "prediction.step_ms"),
                     number_at(expected, "prediction.step_ms"));
        assert_contains(warnings_of(json), "skipped 2 lines");
    }
}

static void several_tables_are_a_choice(void **state)
{
    const char *path =
        scratch("two", keep(text_format("%s\n%s", slurp(fixture("profiler/forward.txt")),
                                        slurp(fixture("profiler/training.txt")))));
    assert_contains(warnings_of(run_json("%s", path)), "2 tables: using table 1");
    assert_close(backward_ms(run_json("%s --table 2", path)), 26);
    assert_refused(run("%s --table 3", path), 1, "no table 3: the file has 2");
}

static void a_cut_table_never_passes_for_whole(void **state)
{
    const char *clean = slurp(fixture("profiler/training.txt"));
    for (size_t length = 200; strstr(clean + length, "aten::"); length += 97) {
        Run cut = run("--json %s", scratch("cut", keep(text_slice(clean, length))));
        assert_true(cut.status == 1 || strstr(cut.out, "partial"));
    }
}

static void bad_tables_name_place_and_cause(void **state)
{
    static const char *const cases[][2] = {
        {GPU_HEADER "aten::mm  1ms  1ms  8 parsecs  8ms  8\n---\n", "bad:3: this row does not fit"},
        {GPU_HEADER "aten::mm  1ms  1ms  8ms", "bad:3: this row is cut short"},
        {GPU_HEADER, "bad:1: the profiler table has no rows"},
        {GPU_HEADER "aten::mm  0us  0us  0us  0us  1\n", "no op in the profiler table took any"},
        {"Name  Self CPU  Watts\n", "bad:1: unknown column 'Watts'"}};
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_refused(run("%s", scratch("bad", cases[i][0])), 1, cases[i][1]);
}

static void real_tables_give_their_totals(void **state)
{
    static const struct {
        const char *file;
        double forward_ms, backward_ms, parameters;
    } cases[] = {{"pytorch/resnet18_b5.table.txt", 321.867, 717.883, 11689512},
                 {"pytorch/gpt2tiny_b3.table.txt", 14.765, 19.820, 929536},
                 {"pasted/resnet18-profiler-table.txt", 73.213, NAN, 11689512},
                 {"tables/2020_04_cuda_left_aligned.txt", 1.698, NAN, NAN},
                 {"tables/2021_cuda_memory.txt", 1.831, NAN, NAN},
                 {"tables/2026_hopper_narrow_columns.txt", 0.688483, NAN, NAN}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const Json *json = run_json("%s", shared(keep(text_format("corpus/%s", cases[i].file))));
        assert_near(forward_ms(json), cases[i].forward_ms, 1e-3);
        assert_null(strstr(warnings_of(json), "warm-up"));
        assert_null(strstr(warnings_of(json), "partial"));
        if (!isnan(cases[i].backward_ms))
            assert_near(backward_ms(json), cases[i].backward_ms, 1e-3);
        if (!isnan(cases[i].parameters))
            assert_close(number_at(json, "model.parameters"), cases[i].parameters);
    }
    const Json *json =
        run_json("%s --table 2", shared("corpus/pasted/resnet18-profiler-table.txt"));
    assert_contains(warnings_of(json), "warm-up: first calls take 98%");
    assert_contains(warnings_of(json), "no GPU profile");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nested_rows_count_once),
        cmocka_unit_test(backward_and_the_optimizer_are_told_apart),
        cmocka_unit_test(kernels_repeat_their_ops),
        cmocka_unit_test(kernels_show_without_the_hosts_columns),
        cmocka_unit_test(launches_repeat_their_ops_too),
        cmocka_unit_test(the_top_rows_are_partial),
        cmocka_unit_test(the_layout_of_2019_has_no_own_times),
        cmocka_unit_test(untidy_tables_read_the_same),
        cmocka_unit_test(several_tables_are_a_choice),
        cmocka_unit_test(a_cut_table_never_passes_for_whole),
        cmocka_unit_test(bad_tables_name_place_and_cause),
        cmocka_unit_test(real_tables_give_their_totals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
