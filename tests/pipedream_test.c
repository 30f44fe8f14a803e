/* PipeDream's graph.txt and its DOT form. */
#include "support/support.h"

#define FIGURES(forward)                                                                           \
    "forward_compute_time=" forward ", backward_compute_time=2, activation_size=8, "               \
    "parameter_size=4"
#define NODE(id) id " -- Linear -- " FIGURES("1") "\n"
#define DOT_NODE(id) id " [label=\"Linear\n[" FIGURES("1") "]\"]\n"

static void lists_layers_in_execution_order(void **state)
{
    const Json *json = run_json("%s", fixture("diamond.txt"));
    const char *ids[] = {"node2", "node3", "node4", "node5", "node10"};
    assert_int_equal(json_count(at(json, "layers")), COUNT_OF(ids));
    for (int i = 0; i < COUNT_OF(ids); i++)
        assert_string_equal(at(json, "layers.%d.id", i)->string, ids[i]);
    assert_close(sum_of(json, "layers", "forward_ms"), 6.75); /* without the input's 50 */
    assert_close(number_at(json, "layers.4.output_bytes"), 1000);
    assert_close(number_at(json, "layers.1.saved_bytes"), 0);
    assert_close(number_at(json, "model.parameters"), 6e6);
    assert_true(isnan(number_at(json, "model.forward_flops")));
}

static const char *with(const char *text, char from, const char *to)
{
    Buffer changed = {0};
    for (; *text; text++)
        buffer_printf(&changed, "%.*s", *text == from ? (int)strlen(to) : 1,
                      *text == from ? to : text);
    return keep(buffer_take(&changed));
}

static void untidy_files_read_the_same(void **state)
{
    const char *clean = slurp(fixture("diamond.txt"));
    const char *untidy[] = {
        with(clean, '\n', "\r\n"),
        with(clean, '\n', " "),
        with(clean, '\t', "    "),
        with(clean, '\n', "\n\n"),
        keep(text_format("\xEF\xBB\xBF%s", clean)),
        keep(text_format("INFO -- profiling now\n1\n2\n```\n%s```\nall done -- bye\n", clean))};
    double period_ms = number_at(run_json("%s", fixture("diamond.txt")), "prediction.period_ms");
    for (int i = 0; i < COUNT_OF(untidy); i++) {
        const Json *json = run_json("- <%s", scratch("untidy", untidy[i]));
        assert_int_equal(json_count(at(json, "layers")), 5);
        assert_close(number_at(json, "prediction.period_ms"), period_ms);
        assert_int_equal(strstr(warnings_of(json), "skipped") != NULL, i == COUNT_OF(untidy) - 1);
    }
}

static void bad_files_name_place_and_cause(void **state)
{
    static const char *const cases[][2] = {
        {NODE("a") NODE("b") "\ta -- b\n\tb -- a\n", "bad:1: the graph has a cycle: a -> b -> a"},
        {NODE("a") "\ta -- a\n", "cycle"},
        {NODE("a") NODE("b") "\ta -- b\n\tb -- c\n",
         "bad:4: the edge b -- c names the unknown node c"},
        {NODE("a") NODE("a"), "bad:2: a is repeated"},
        {"a -- L -- " FIGURES("-1"), "bad:1: forward_compute_time of a: '-1' is negative"},
        {"a -- L -- " FIGURES("nan"), "not a finite number"},
        {"a -- L -- " FIGURES("1e999"), "not a finite number"},
        {NODE("node1") "node2 -- Conv2d(3,", "bad:2: node2 has no figures"},
        {NODE("a") NODE("b") NODE("c") "\ta -- b\n", "bad:3: c has no edges"},
        {"a -- L -- " FIGURES("1") " -- stage_id=1\nb -- L -- " FIGURES(
             "1") " -- stage_id=0\n\ta -- b",
         "bad:2: b has stage_id 0"},
        {"digraph {\n" DOT_NODE("a") "a -> b\n}", "bad:4: an edge names the unknown node b"},
        {"digraph {\n" DOT_NODE("a") DOT_NODE("a") "}", "a is repeated on line 4"},
        {"digraph {\n" DOT_NODE("a") "a -> ", "truncated"},
        {"log\ndigraph {\n" DOT_NODE("a") "a -> = \n}", "bad:5: bad DOT syntax"},
        {"digraph {\n" DOT_NODE("a") DOT_NODE("b") "a -> b b -> a}", "cycle"},
        {"hello", "PipeDream graph.txt"},
        {"", "empty"}};
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_refused(run("%s", scratch("bad", cases[i][0])), 1, cases[i][1]);
}

static void no_truncation_in_a_record_passes(void **state)
{
    const char *clean = slurp(fixture("diamond.txt"));
    size_t nodes_end = strchr(clean, '\t') - clean, first_end = strchr(clean, '\n') - clean;
    for (size_t length = first_end + 2; length < nodes_end + 12; length += 7)
        assert_refused(run("%s", scratch("cut", keep(text_slice(clean, length)))), 1, "cut:");
}

static void stage_ids_are_the_starting_plan(void **state)
{
    const Json *json = run_json("%s", shared("corpus/pipedream/gnmt_4gpu_staged.txt"));
    const int sizes[] = {17, 25, 23, 12};
    for (int s = 0; s < 4; s++)
        assert_close(number_at(json, "stages.%d.layers", s), sizes[s]);
    assert_close(number_at(json, "model.parameter_bytes"), 1110870272);
}

static void pasted_files_open(void **state)
{
    const Json *json = run_json("%s", shared("corpus/pasted/resnet18-pipedream.dot"));
    assert_int_equal(json_count(at(json, "layers")), 70);
    assert_close(sum_of(json, "layers", "forward_ms"), 107.446);
    assert_close(number_at(json, "model.parameter_bytes"), 46758048);
    json = run_json("%s", shared("corpus/pasted/vgg19-pipedream.txt"));
    assert_int_equal(json_count(at(json, "layers")), 25);
    assert_close(sum_of(json, "layers", "backward_ms"), 96.2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_layers_in_execution_order),
        cmocka_unit_test(untidy_files_read_the_same),
        cmocka_unit_test(bad_files_name_place_and_cause),
        cmocka_unit_test(no_truncation_in_a_record_passes),
        cmocka_unit_test(stage_ids_are_the_starting_plan),
        cmocka_unit_test(pasted_files_open),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
