/* What stagecut makes of a capture's operators. tests/torch checks the capture itself. */
#include "support/support.h"

enum { EMBED, BLOCK, CHECKPOINTED, HEAD };
enum { MIB = 1 << 20 };

static const char *on_t4(void)
{
    return fixture("capture-format-2.json");
}

/* The fixture with every `from` replaced. */
static const char *edited(const char *name, const char *from, const char *to)
{
    Buffer text = {0};
    const char *rest = slurp(on_t4());
    assert_contains(rest, from);
    for (const char *found = strstr(rest, from); found; found = strstr(rest, from)) {
        buffer_printf(&text, "%.*s%s", (int)(found - rest), rest, to);
        rest = found + strlen(from);
    }
    buffer_puts(&text, rest);
    return scratch(name, keep(buffer_take(&text)));
}

static const char *on_cpu(void)
{
    return edited("cpu.json", "Tesla T4", "CPU x86");
}

static double figure(const char *file, const char *options, int layer, const char *key)
{
    return number_at(run_json("%s %s", file, options), "layers.%d.%s", layer, key);
}

static const char *timing(const char *file, const char *options)
{
    return at(run_json("%s %s", file, options), "layers.%d.timing", BLOCK)->string;
}

static void measured_times_are_the_anchor(void **state)
{
    assert_close(figure(on_t4(), "", BLOCK, "forward_ms"), 2);
    assert_close(figure(on_t4(), "", CHECKPOINTED, "backward_ms"), 6);
    assert_string_equal(timing(on_t4(), ""), "measured");
    static const char *const changes[] = {"--gpu B200", "--precision fp16", "--microbatch-size 16"};
    double then_ms = figure(on_t4(), "--times modeled", BLOCK, "forward_ms");
    for (int i = 0; i < COUNT_OF(changes); i++) {
        const char *modeled = keep(text_format("%s --times modeled", changes[i]));
        double ratio = figure(on_t4(), modeled, BLOCK, "forward_ms") / then_ms;
        assert_true(fabs(ratio - 1) > 0.3);
        assert_near(figure(on_t4(), changes[i], BLOCK, "forward_ms"), 2 * ratio, 1e-5);
        assert_string_equal(timing(on_t4(), changes[i]), "estimated");
    }
}

static void a_cpus_times_give_way_to_a_named_gpu(void **state)
{
    const char *cpu = on_cpu();
    assert_close(figure(cpu, "", BLOCK, "forward_ms"), 2);
    assert_close(figure(cpu, "--microbatch-size 6", BLOCK, "backward_ms"), 12);
    assert_close(figure(cpu, "--gpu B200 --times measured", BLOCK, "forward_ms"), 2);
    assert_contains(warnings_of(run_json("%s", cpu)), "--gpu NAME prices the model on a GPU");
    assert_close(figure(cpu, "--gpu T4", BLOCK, "forward_ms"),
                 figure(on_t4(), "--times modeled", BLOCK, "forward_ms"));
    assert_string_equal(timing(cpu, "--gpu T4"), "estimated");
    double one_ms = figure(cpu, "--gpu B200 --precision bf16", BLOCK, "forward_ms");
    double eight_ms =
        figure(cpu, "--gpu B200 --precision bf16 --microbatch-size 16", BLOCK, "forward_ms");
    assert_true(eight_ms > one_ms && eight_ms < 4 * one_ms);
}

static void saved_bytes_are_those_of_the_device_in_use(void **state)
{
    const char *cpu = scratch(
        "more.json",
        "{\"stagecut\": 2, \"model\": {\"device\": \"CPU\", \"precision\": \"fp32\"}, \"layers\": "
        "[{\"id\": \"a\", \"operators\": 0, \"forward_ms\": 1, \"saved_bytes\": 400}], "
        "\"operators\": [[{\"op\": \"native_dropout\", \"saved\": [0, 100]}]]}");
    assert_close(figure(cpu, "", 0, "saved_bytes"), 400);
    assert_close(figure(cpu, "--gpu T4", 0, "saved_bytes"), 100);
}

static void only_the_models_own_type_follows_the_precision(void **state)
{
    const char *options = "--precision bf16 --microbatch-size 4";
    assert_close(figure(on_t4(), options, BLOCK, "parameter_bytes"), 2 * MIB);
    assert_close(figure(on_t4(), options, CHECKPOINTED, "parameter_bytes"), 2 * MIB + 2048);
    assert_close(figure(on_t4(), options, BLOCK, "output_bytes"), MIB + 2 * 2048);
    assert_close(figure(on_t4(), options, BLOCK, "saved_bytes"), 2 * MIB + 2 * 262144);
}

static void frozen_weights_have_no_state(void **state)
{
    const Json *json = run_json("%s --stages 1 --precision bf16 --optimizer adam", on_t4());
    double trained = 2 * MIB + 1024;
    assert_close(number_at(json, "model.trained_parameters"), trained);
    assert_close(number_at(json, "ranks.0.memory.weights"), 2 * (trained + MIB));
    assert_close(number_at(json, "ranks.0.memory.gradients"), 4 * trained);
    assert_close(number_at(json, "ranks.0.memory.optimizer"), 12 * trained);
    assert_close(figure(on_t4(), "--freeze blocks.0", BLOCK, "backward_ms"), 0);
    assert_close(figure(on_t4(), "--freeze blocks.0", BLOCK, "saved_bytes"), 0);
    double frozen_ms = figure(on_t4(), "--freeze blocks.1", CHECKPOINTED, "backward_ms");
    assert_true(frozen_ms > 3 && frozen_ms < 6);
}

static void checkpointed_activations_are_held_once(void **state)
{
    const Json *json = run_json("%s --stages 1 --schedule gpipe --microbatches 3", on_t4());
    assert_close(number_at(json, "ranks.0.memory.activations"), 3 * (2359296 + MIB) + 8e6);
    assert_close(number_at(json, "layers.%d.parts.0.saved_bytes", CHECKPOINTED), MIB);
    assert_close(figure(on_t4(), "--recompute full", BLOCK, "backward_ms"), 4 + 2);
    assert_close(figure(on_t4(), "--recompute full", CHECKPOINTED, "backward_ms"), 6);
    assert_close(figure(on_t4(), "--scale blocks.0=3", BLOCK, "backward_ms"), 12);
}

static void a_saved_capture_loses_nothing(void **state)
{
    const char *first = scratch("first.json", NULL), *second = scratch("second.json", NULL);
    assert_int_equal(run("%s -o %s", on_t4(), first).status, 0);
    assert_int_equal(run("%s -o %s", first, second).status, 0);
    assert_string_equal(slurp(first), slurp(second));
    const char *options = "--gpu H100 --precision bf16 --microbatch-size 9 --export csv";
    assert_string_equal(run("%s %s", first, options).out, run("%s %s", on_t4(), options).out);
    assert_contains(slurp(first), "\"frozen\": true");
}

static void a_capture_is_a_profile(void **state)
{
    const char *untimed = edited("meta.json", "_ms\"", "_unknown\"");
    assert_string_equal(timing(untimed, ""), "estimated");
    const char *options = keep(text_format("--profile %s", on_t4()));
    assert_close(figure(untimed, options, BLOCK, "backward_ms"), 4);
    assert_string_equal(timing(untimed, options), "measured");
    const char *graph = scratch(
        "graph.json", "{\"stagecut\": 1, \"layers\": [{\"id\": \"a\", \"name\": \"Embedding\"}, "
                      "{\"id\": \"blocks\", \"name\": \"Stack\", \"path\": \"blocks\"}, {\"id\": "
                      "\"c\", \"name\": \"Conv1d\"}]}");
    assert_close(figure(graph, options, 1, "backward_ms"), 4 + 6);
    assert_refused(run("%s --profile %s", on_t4(), untimed), 1, "it has no measured times");
    assert_refused(run("example:vgg19 %s", options), 1, "a different model");
}

static void damaged_operators_are_refused(void **state)
{
    static const struct {
        const char *from, *to, *message;
    } cases[] = {
        {"\"operators\": 3", "\"operators\": 4",
         "layers[3]: operators names list 4, and the file has 4"},
        {"\"product\"", "\"dance\"", "operators[1]: operator 0: kind 'dance' is unknown"},
        {"[16, 128, 128, 128]", "[16, 128]", "needs a shape of 4 numbers"},
        {"[0, 8000000]", "[0, -1]", "operators[2]: operator 2: saved"},
        {"[0, 8000000]", "[0, 0, 0, 0, 0]", "saved is not a list of up to 4 numbers"},
        {"\"frozen\": 1048576", "\"frozen\": 2e6", "frozen and tied are parts of weights"},
        {"4196352", "4",
         "layers[2]: parameter_bytes is 4, but its operators' weights have 4196352"},
        {"\"precision\": \"fp32\"", "\"x\": 0", "operators need the model's precision"},
        {"\"stagecut\": 2", "\"stagecut\": 3", "format 3 needs a newer stagecut"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_refused(run("%s", edited("bad.json", cases[i].from, cases[i].to)), 1,
                       cases[i].message);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(measured_times_are_the_anchor),
        cmocka_unit_test(a_cpus_times_give_way_to_a_named_gpu),
        cmocka_unit_test(saved_bytes_are_those_of_the_device_in_use),
        cmocka_unit_test(only_the_models_own_type_follows_the_precision),
        cmocka_unit_test(frozen_weights_have_no_state),
        cmocka_unit_test(checkpointed_activations_are_held_once),
        cmocka_unit_test(a_saved_capture_loses_nothing),
        cmocka_unit_test(a_capture_is_a_profile),
        cmocka_unit_test(damaged_operators_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
