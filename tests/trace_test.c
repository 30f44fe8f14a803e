/* Chrome traces, opened alone. */
#include "support/support.h"

#define ENGINE "autograd::engine::evaluate_function: "

/* Adds a host event with a sequence number, unless that is negative. */
static void add(Buffer *events, const char *name, int start_us, int us, int sequence,
                const char *dims)
{
    buffer_printf(
        events,
        "%s{\"ph\": \"X\", \"name\": \"%s\", \"pid\": \"p\", \"tid\": \"t\", "
        "\"ts\": %d, \"dur\": %d, \"args\": {\"Sequence number\": %d, \"Input Dims\": [%s]}}\n",
        events->length ? "," : "", name, start_us, us, sequence, dims);
}

/* As a bare array. */
static const Json *open_events(Buffer *events)
{
    return run_json("%s", scratch("trace", keep(text_format("[%s]", keep(buffer_take(events))))));
}

static void kernels_time_the_modules(void **state)
{
    const Json *json = run_json("%s", fixture("profiler/gpu.json"));
    const char *names[] = {"Conv2d_0", "BatchNorm2d_0",      "ReLU_0",  "Conv2d_1",
                           "Conv2d_2", "Net_0: add 4x8x8x8", "Linear_0"};
    const double us[] = {10, 4, 2, 20, 30, 3, 5};
    assert_int_equal(json_count(at(json, "layers")), COUNT_OF(names));
    for (int i = 0; i < COUNT_OF(names); i++) {
        assert_string_equal(at(json, "layers.%d.name", i)->string, names[i]);
        assert_close(number_at(json, "layers.%d.forward_ms", i), us[i] / 1000);
        assert_close(number_at(json, "layers.%d.backward_ms", i), 2 * us[i] / 1000);
    }
    assert_close(number_at(json, "layers.0.output_bytes"), 2 * 2048);
    assert_close(number_at(json, "layers.6.parameter_bytes"), 4 * 5130);
    assert_close(number_at(json, "model.details.steps"), 1);
    assert_close(number_at(json, "model.details.communication_ms"), 0.7);
    assert_close(number_at(json, "model.details.optimizer_ms"), 0.006);
    assert_close(number_at(json, "model.details.unlinked_kernel_ms"), 0.001);
    assert_close(number_at(json, "model.details.data_loading_ms"), 0.008);
    assert_string_equal(at(json, "model.device")->string, "NVIDIA H100 80GB HBM3");
}

static void unmarked_steps_are_found_and_averaged(void **state)
{
    Buffer events = {0};
    for (int step = 2; step >= 0; step--) { /* events come in any order */
        int t = 1000 * step, sequence = 10 * step;
        add(&events, "my forward", t, 200, -1, "");
        add(&events, "aten::linear", t + 1, 10 + 10 * step, sequence, "[2, 4], [4, 4]");
        add(&events, "aten::size", t + 99, 0, sequence + 1, "[2, 4]");
        add(&events, "aten::linear", t + 100, 50, sequence + 1, "[2, 4], [4, 4]");
        add(&events, "aten::mm", t + 101, 40, sequence + 2, "");
        add(&events, ENGINE "MmBackward0", t + 300, 70, sequence + 2, "");
        add(&events, "MmBackward0", t + 301, 60, sequence + 2, "[2, 4]");
        add(&events, ENGINE "MmBackward0", t + 400, 30, sequence, "");
    }
    const Json *json = open_events(&events);
    assert_int_equal(json_count(at(json, "layers")), 2);
    assert_close(number_at(json, "model.details.steps"), 3);
    assert_close(number_at(json, "layers.0.forward_ms"), 0.02);
    assert_close(number_at(json, "layers.0.backward_ms"), 0.03);
    assert_close(number_at(json, "layers.1.backward_ms"), 0.07);
    assert_string_equal(at(json, "model.device")->string, "cpu");
}

static void a_head_shares_the_embedding(void **state)
{
    Buffer events = {0};
    add(&events, "aten::embedding", 0, 5, 0, "[100, 8], [2, 3]");
    add(&events, "aten::linear", 10, 5, 1, "[2, 3, 8], [100, 8], []");
    add(&events, "MmBackward0", 20, 5, 1, "[6, 100]");
    add(&events, "EmbeddingBackward0", 30, 5, 0, "[2, 3, 8]");
    add(&events, "torch::autograd::AccumulateGrad", 40, 5, -1, "[100, 8]");
    const Json *json = open_events(&events);
    assert_close(number_at(json, "model.parameters"), 800);
    assert_close(number_at(json, "model.parameter_bytes"), 3200);
    assert_close(number_at(json, "layers.1.parameter_bytes"), 3200);
}

static void old_traces_have_no_numbers_or_wrappers(void **state)
{
    Buffer events = {0};
    add(&events, "conv2d", 0, 10, -1, "");
    add(&events, "relu", 20, 10, -1, "");
    add(&events, "conv2d", 40, 10, -1, "");
    add(&events, "CudnnConvolutionBackward", 60, 30, -1, "");
    add(&events, "add", 91, 4, -1, ""); /* of two gradients */
    add(&events, "ReluBackward1", 100, 7, -1, "");
    add(&events, "CudnnConvolutionBackward", 110, 20, -1, "");
    const Json *json = open_events(&events);
    assert_close(sum_of(json, "layers", "forward_ms"), 0.03);
    assert_close(number_at(json, "layers.0.backward_ms"), 0.02);
    assert_close(number_at(json, "layers.2.backward_ms"), 0.034);
    assert_true(isnan(number_at(json, "layers.0.output_bytes")));
}

static void bad_traces_name_place_and_cause(void **state)
{
    static const char *const cases[][2] = {
        {"log\n{\"traceEvents\": [\n{\"ph\": \"X\"", "bad:3: the trace is truncated"},
        {"{\"traceEvents\": [\n{\"ph\" 1}]}", "bad:2: bad JSON"},
        {"{\"a\": ?,\n\"traceEvents\": []}", "bad:1: bad JSON"},
        {"[{\"ph\": \"X\", \"name\": \"relu\", \"ts\": 1, \"dur\": NaN}]",
         "'relu' has no finite dur"},
        {"{\"traceEvents\": []}", "no forward ops"}};
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_refused(run("%s", scratch("bad", cases[i][0])), 1, cases[i][1]);
}

static void real_traces_give_their_totals(void **state)
{
    /* Sums over the steps. In the first, 15746 us of gradient sums lie between backward's nodes. */
    static const struct {
        const char *file;
        double steps, forward_us, backward_us, parameters;
    } cases[] = {{"traces/2021_v100_resnet50", 6, 214387 - 15746, 371582 + 15746, 25557032},
                 {"traces/mi300_resnet_checkpointed_modules", 3, 5586.283, 13557.055, 11689512},
                 {"traces/mi250_toy_train", 1, 53.92, 48.48, 16512},
                 {"pytorch/gpt2tiny_b3.3steps.trace", 3, 45904.666, 55273.849, 929536},
                 {"pytorch/gpt2tiny_b3.stack.trace", 1, 14326.208, 23051.626, 929536},
                 {"pytorch/resnet18_b5.trace", 1, 321866.644, 717882.629, 11689512}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const Json *json =
            run_json("%s", shared(keep(text_format("corpus/%s.json.gz", cases[i].file))));
        double to_us = 1000 * cases[i].steps;
        assert_near(to_us * sum_of(json, "layers", "forward_ms"), cases[i].forward_us, 1e-4);
        assert_near(to_us * sum_of(json, "layers", "backward_ms"), cases[i].backward_us, 1e-4);
        assert_close(number_at(json, "model.parameters"), cases[i].parameters);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_time_the_modules),
        cmocka_unit_test(unmarked_steps_are_found_and_averaged),
        cmocka_unit_test(a_head_shares_the_embedding),
        cmocka_unit_test(old_traces_have_no_numbers_or_wrappers),
        cmocka_unit_test(bad_traces_name_place_and_cause),
        cmocka_unit_test(real_traces_give_their_totals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
