/* A table's or a trace's times, put on a graph with --profile. */
#include "support/support.h"

enum { FIRST_CONV, NORM, RELU, SECOND_CONV, THIRD_CONV, ADD, DROPOUT, LINEAR };

static const Json *onto_graph(const char *profile)
{
    return run_json("%s --profile %s", fixture("profiler/graph.txt"), profile);
}

static double forward_of(const Json *json, int layer)
{
    return number_at(json, "layers.%d.forward_ms", layer);
}

static const char *timing_of(const Json *json, int layer)
{
    return at(json, "layers.%d.timing", layer)->string;
}

static void a_table_times_layers_by_shape(void **state)
{
    const Json *json = onto_graph(fixture("profiler/forward.txt"));
    const double ms[] = {3, 2, 0.5, 4, 4, 0.3};
    for (int i = 0; i < COUNT_OF(ms); i++) {
        assert_close(forward_of(json, i), ms[i]);
        assert_string_equal(timing_of(json, i), "measured");
    }
    assert_close(forward_of(json, LINEAR), 1);
    assert_close(number_at(json, "layers.%d.backward_ms", SECOND_CONV), 4 * 3); /* as 6 is to 2 */
    assert_close(forward_of(json, DROPOUT), 0.01 * 2.8 / 1.7); /* as the others without weights */
    assert_string_equal(timing_of(json, DROPOUT), "estimated");
    assert_close(number_at(json, "layers.0.output_bytes"), 16384 / 2.0);
    assert_close(number_at(json, "layers.0.parameter_bytes"), 864);
    assert_close(number_at(json, "model.details.matched_ms"), 14.8);
    assert_close(number_at(json, "model.details.profile_ms"), 15);
    assert_contains(warnings_of(json), "(98.7%) from forward.txt to 7 of 8 layers");
    assert_contains(warnings_of(json), "its batch of 4");
}

static void a_trace_times_layers_by_order(void **state)
{
    const Json *json = onto_graph(fixture("profiler/gpu.json"));
    assert_close(forward_of(json, SECOND_CONV), 0.02);
    assert_close(forward_of(json, THIRD_CONV), 0.03);
    assert_close(number_at(json, "layers.%d.backward_ms", THIRD_CONV), 0.06);
    assert_close(number_at(json, "layers.0.output_bytes"), 16384 / 2.0);
    assert_string_equal(at(json, "model.device")->string, "NVIDIA H100 80GB HBM3");
}

static void a_table_without_shapes_is_shared_out(void **state)
{
    const Json *json = onto_graph(scratch("table", "Name  Self CPU  CPU total  # of Calls\n"
                                                   "aten::conv2d  100ms  100ms  30\n"
                                                   "aten::linear  10ms  10ms  10\n---\n"));
    assert_close(number_at(json, "model.details.profile_steps"), 10);
    assert_close(forward_of(json, FIRST_CONV), 2);
    assert_close(forward_of(json, SECOND_CONV), 4);
    assert_string_equal(timing_of(json, SECOND_CONV), "estimated");
    assert_close(forward_of(json, LINEAR), 1);
    assert_string_equal(timing_of(json, LINEAR), "measured");
}

static void a_block_takes_its_modules_time(void **state)
{
    const char *blocks = scratch("blocks.csv", "name,forward_ms,backward_ms,output_bytes,"
                                               "parameter_bytes\nNet,1,1,100,100\n");
    const Json *json = run_json("%s --profile %s", blocks, fixture("profiler/gpu.json"));
    assert_close(forward_of(json, 0), 0.074);
    assert_refused(run("%s --profile %s", blocks, fixture("profiler/forward.txt")), 1,
                   "none of its ops matches");
}

static void a_second_profile_replaces_the_first(void **state)
{
    const char *saved = scratch("plan.json", NULL), *table = fixture("profiler/training.txt");
    assert_int_equal(run("%s --profile %s --export plan -o %s", fixture("profiler/graph.txt"),
                         fixture("profiler/gpu.json"), saved)
                         .status,
                     0);
    const Json *json = run_json("%s --profile %s", saved, table);
    assert_close(forward_of(json, THIRD_CONV), 4);
    assert_close(number_at(json, "layers.0.backward_ms"), 5);
    assert_close(number_at(json, "layers.0.output_bytes"), 16384 / 2.0);
    assert_int_equal(json_count(at(json, "model.details")),
                     json_count(at(onto_graph(table), "model.details")));
    assert_null(strstr(warnings_of(json), "gpu.json"));
}

static void what_does_not_fit_is_refused(void **state)
{
    const char *graph = fixture("profiler/graph.txt"), *table = fixture("profiler/forward.txt");
    const char *other =
        scratch("other", "Name  Self CPU  # of Calls  Input Shapes\n"
                         "aten::conv2d  1ms  1  [[4, 3, 16, 16], [8, 3, 5, 5]]\n---\n");
    assert_refused(run("%s --profile %s", graph, other), 1,
                   "different model than graph: 0 of the graph's 4 layers with weights are in it");
    assert_refused(run("%s --profile %s", graph, other), 1, "not conv2d 4x3x16x16 * 8x3x5x5");
    assert_refused(run("%s --profile %s", graph, graph), 1, "this is a PipeDream graph.txt");
    assert_refused(run("%s --profile %s", fixture("fuzz/config.seed"), table), 1, "config.json");
}

static void the_pasted_graph_takes_the_pasted_table(void **state)
{
    const char *table = shared("corpus/pasted/resnet18-profiler-table.txt");
    const Json *json =
        run_json("%s --profile %s", shared("corpus/pasted/resnet18-pipedream.dot"), table);
    const char *kinds[] = {"Conv2d", "BatchNorm2d"};
    const double totals_ms[] = {42.147, 17.692};
    for (int k = 0; k < COUNT_OF(kinds); k++) {
        double ms = 0, count = 0;
        for (int i = 0; i < json_count(at(json, "layers")); i++)
            if (text_starts(at(json, "layers.%d.name", i)->string, kinds[k]) &&
                text_equal(timing_of(json, i), "measured")) {
                ms += forward_of(json, i);
                count++;
            }
        assert_close(count, 20);
        assert_near(ms, totals_ms[k], 1e-4);
    }
    assert_close(number_at(json, "layers.0.output_bytes"), 4.0 * 5 * 64 * 112 * 112);
    assert_refused(run("%s --profile %s", shared("corpus/pasted/vgg16-torchviz.gv"), table), 1,
                   "different model");
}

static void torchviz_graphs_take_their_traces(void **state)
{
    const char *models[] = {"resnet18_b5", "gpt2tiny_b3"};
    for (int i = 0; i < COUNT_OF(models); i++) {
        const char *stem = keep(text_format("%s/%s", shared("corpus/pytorch"), models[i]));
        const Json *json = run_json("%s.dot --profile %s.trace.json.gz", stem, stem);
        double profile_ms = number_at(json, "model.details.profile_ms");
        assert_true(number_at(json, "model.details.matched_ms") > 0.9 * profile_ms);
        assert_near(sum_of(json, "layers", "forward_ms") + sum_of(json, "layers", "backward_ms"),
                    profile_ms, 0.01);
        assert_null(strstr(warnings_of(json), "has no times"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_times_layers_by_shape),
        cmocka_unit_test(a_trace_times_layers_by_order),
        cmocka_unit_test(a_table_without_shapes_is_shared_out),
        cmocka_unit_test(a_block_takes_its_modules_time),
        cmocka_unit_test(a_second_profile_replaces_the_first),
        cmocka_unit_test(what_does_not_fit_is_refused),
        cmocka_unit_test(the_pasted_graph_takes_the_pasted_table),
        cmocka_unit_test(torchviz_graphs_take_their_traces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
