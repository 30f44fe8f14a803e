/* The exports for frameworks, viewers and spreadsheets. */
#include "support/support.h"

#include "base/dot.h"
#include "base/dot_scan.h"

#include <glob.h>

#define DIMENSIONS                                                                                 \
    "\"num_hidden_layers\": 40, \"hidden_size\": 256, \"num_attention_heads\": 4, "                \
    "\"num_key_value_heads\": 2, \"intermediate_size\": 512, \"vocab_size\": 1000"

static const char *llama(void)
{
    return scratch("llama.json", "{\"model_type\": \"llama\", " DIMENSIONS "}");
}

static const char *awkward(void)
{
    return fixture("awkward_names.json");
}

static const char *exported(const char *format, const char *file, const char *options)
{
    Run result = run("%s %s --export %s", file, options, format);
    if (result.status != 0 && result.status != 3)
        fail_test("%s %s as %s: %s", file, options, format, result.err);
    for (const char *at = result.out; *at;) {
        uint32_t character = text_next(&at);
        assert_true(character == '\n' || character == '\t' || !text_is_control(character));
    }
    return result.out;
}

static void megatron_gets_the_plan_and_the_model(void **state)
{
    assert_string_equal(
        exported("megatron", llama(),
                 "--split 1,20,20,1 --tp 2 --replicas 3 --zero 1 --recompute selective"),
        "--num-layers 40 --pipeline-model-parallel-size 4 --pipeline-model-parallel-layout "
        "'E|t*20|t*20|L' --tensor-model-parallel-size 2 --sequence-parallel "
        "--use-distributed-optimizer --micro-batch-size 1 --global-batch-size 48 --bf16 "
        "--recompute-granularity selective --seq-length 2048 --max-position-embeddings 2048 "
        "--vocab-size 1000 --hidden-size 256 --ffn-hidden-size 512 --num-attention-heads 4 "
        "--kv-channels 64 --group-query-attention --num-query-groups 2 --swiglu --normalization "
        "RMSNorm --position-embedding-type rope --untie-embeddings-and-output-weights "
        "--disable-bias-linear --attention-dropout 0 --hidden-dropout 0\n");
    const char *sparse = scratch(
        "sparse.json", "{\"model_type\": \"qwen3_moe\", " DIMENSIONS ", \"num_experts\": 8, "
                       "\"num_experts_per_tok\": 2, \"moe_intermediate_size\": 64, "
                       "\"mlp_only_layers\": [0]}");
    const char *flags = exported("megatron", sparse, "--ep 2 --stages 2 --schedule interleaved");
    assert_contains(flags, "-size 2 --pipeline-model-parallel-layout 'Et*10|t*10|t*10|t*10L'");
    assert_contains(flags, "--expert-model-parallel-size 2");
    assert_contains(flags, "--num-experts 8 --moe-router-topk 2 --moe-ffn-hidden-size 64 "
                           "--moe-layer-freq '[0]+[1]*39'");
}

static void a_layout_reads_back_as_its_split(void **state)
{
    uint64_t seed = 3;
    for (int round = 0; round < 20; round++) {
        Buffer split = {0};
        for (int left = 42, size; left; left -= size) {
            size = random_between(&seed, 0, 7) ? 1 + round % 3 : random_between(&seed, 1, 5);
            size = MIN(size, left);
            buffer_printf(&split, "%s%d", split.length ? "," : "--split ", size);
        }
        const char *options = keep(buffer_take(&split));
        const char *layout = strchr(exported("megatron", llama(), options), '\'');
        layout = keep(text_format("--layout %.*s", (int)strcspn(layout, " "), layout));
        assert_string_equal(exported("csv", llama(), layout), exported("csv", llama(), options));
    }
}

static void splits_are_in_each_frameworks_syntax(void **state)
{
    const char *split = "--split 3,37,2";
    assert_string_equal(exported("vllm", llama(), split), "VLLM_PP_LAYER_PARTITION=2,37,1\n");
    assert_string_equal(exported("sglang", llama(), split), "SGLANG_PP_LAYER_PARTITION=2,37,1\n");
    assert_contains(exported("torch", llama(), split),
                    "split_spec = {\n    \"model.layers.2\": SplitPoint.BEGINNING,\n"
                    "    \"model.layers.39\": SplitPoint.BEGINNING,\n}\n");
    const char *titan = exported("torchtitan", llama(), split);
    assert_contains(
        titan, "[\n    [\"tok_embeddings\", \"layers.0\", \"layers.1\"],\n    [\"layers.2\", ");
    assert_contains(titan, "\"layers.38\"],\n    [\"layers.39\", \"norm\", \"lm_head\"],\n]\n");
    assert_contains(titan, "pipeline_parallel_degree = 3\n");
    assert_string_equal(
        exported("pipedream-conf", fixture("diamond.txt"), "--split 2,3 --replicas 3,1"),
        "{\n  \"module_to_stage_map\": [0, 1, 1],\n"
        "  \"stage_to_rank_map\": {\"0\": [0, 1, 2], \"1\": [3]}\n}\n");
}

static void python_gets_names_as_strings(void **state)
{
    const char *python = exported("torch", awkward(), "--split 2,9");
    assert_contains(python, "    \"x\\\"\\\\\\u000a\\u001b\\U0001f600\": SplitPoint.BEGINNING,\n");
    assert_contains(python, "# Several stages get a copy of \"w\\u000aimport os\"");
    assert_refused(run("%s --split 3,8 --export torch", awkward()), 2, "cut 1 is before two lines");
}

static void assert_reopens(const char *format, const char *file, const char *options)
{
    const Json *before = run_json("%s %s", file, options);
    const Json *after = run_json("%s", scratch("again", exported(format, file, options)));
    int count = json_count(at(before, "layers"));
    assert_int_equal(json_count(at(after, "layers")), count);
    for (int i = 0; i < count; i++) {
        assert_close(number_at(after, "layers.%d.stage", i),
                     number_at(before, "layers.%d.stage", i));
        assert_near(number_at(after, "layers.%d.forward_ms", i),
                    number_at(before, "layers.%d.forward_ms", i), 1e-6);
    }
    for (int s = 0; s < json_count(at(before, "stages")); s++)
        assert_close(number_at(after, "stages.%d.send_bytes", s),
                     number_at(before, "stages.%d.send_bytes", s));
}

static void tables_and_graphs_reopen_to_the_same_plan(void **state)
{
    static const char *const formats[] = {"csv", "pipedream"};
    for (int f = 0; f < COUNT_OF(formats); f++) {
        assert_reopens(formats[f], fixture("diamond.txt"), "--split 2,1,2");
        assert_reopens(formats[f], llama(), "--split 1,30,11");
        assert_reopens(formats[f], awkward(), "--stages 11");
    }
    const char *graph = exported("pipedream", fixture("diamond.txt"), "--split 2,3");
    assert_contains(graph, "node1 -- Input");
    assert_contains(graph, "\n\tnode1 -- node2\n");
    assert_null(strstr(graph, "e-0"));
}

#define FIGURES                                                                                    \
    " -- forward_compute_time=1, backward_compute_time=1, activation_size=1, parameter_size=0\n"

static void pipedream_gets_arguments_in_their_order(void **state)
{
    const char *edges = "\tnode3 -- node4\n\tnode1 -- node4\n\tnode2 -- node4\n";
    const char *graph = scratch(
        "graph", keep(text_format("node1 -- Input" FIGURES "node2 -- A" FIGURES "node3 -- B" FIGURES
                                  "node4 -- C" FIGURES "\tnode1 -- node2\n\tnode1 -- node3\n%s",
                                  edges)));
    assert_contains(exported("pipedream", graph, ""), edges);
    assert_contains(exported("pipedream", scratch("saved", exported("plan", graph, "")), ""),
                    edges);
    assert_reopens("pipedream", graph, "");
}

static void real_profiles_reopen_too(void **state)
{
    assert_reopens("pipedream", shared("corpus/pipedream/gnmt_4gpu_staged.txt"), "");
    assert_reopens("csv", shared("corpus/pipedream/inception_v3.txt"), "--stages 7");
}

static void cells_are_inert(void **state)
{
    const char *table = exported("csv", awkward(), "");
    assert_contains(table, "\n\"'=cmd|'/c calc'!A1\",");
    assert_contains(table, "\n''@two,6,2,,,,");
    assert_contains(table, ",''@two,");
    const Json *json = run_json("%s", scratch("table.csv", table));
    assert_string_equal(at(json, "layers.1.id")->string, "=cmd|'/c calc'!A1");
    assert_string_equal(at(json, "layers.5.id")->string, "'@two");
}

static void dot_has_each_layer_once(void **state)
{
    const char *text = exported("dot", awkward(), "--split 4,7"), *end;
    DotGraph graph;
    assert_true(dot_parse("export", text, dot_find(text), &end, &graph, NULL));
    assert_int_equal(graph.node_count, 11);
    assert_int_equal(graph.edge_count, 13);
    assert_contains(graph.nodes[2].label, "<b>&amp;lt;\\\\N\\\\\\n");
    assert_string_equal(graph.nodes[10].fillcolor, "#ff5a3c");
    assert_string_not_equal(graph.nodes[0].fillcolor, graph.nodes[10].fillcolor);
    assert_contains(text, "subgraph cluster_1 {");
    dot_free(&graph);
}

typedef struct {
    int passes;
    double end_ms;
} Timeline;

/* Also checks that no two events of a track overlap. */
static Timeline timeline_of(const char *file, const char *options)
{
    const char *text = exported("trace", file, options);
    Json *trace = json_parse("trace", text, text, NULL, NULL);
    const Json *events = at(trace, "traceEvents");
    Timeline timeline = {0};
    for (int i = 0; i < json_count(events); i++) {
        const Json *event = json_item(events, i);
        double start = json_number(event, "ts", NAN), end = start + json_number(event, "dur", NAN);
        timeline.passes += text_ends(json_string(event, "cat", ""), "ward");
        timeline.end_ms = fmax(timeline.end_ms, end / 1000);
        for (int k = 0; k < i; k++) {
            const Json *other = json_item(events, k);
            double from = json_number(other, "ts", NAN), to = from + json_number(other, "dur", NAN);
            assert_false(json_number(other, "tid", 0) == json_number(event, "tid", 0) &&
                         from < end - 0.002 && start < to - 0.002);
        }
    }
    json_free(trace);
    return timeline;
}

static void the_trace_ends_with_the_step(void **state)
{
    static const char *const cases[] = {"--replicas 2", "--schedule gpipe --overlap on",
                                        "--schedule zbv", "--schedule interleaved --overlap on",
                                        "--schedule serve"};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const char *options = keep(text_format("--stages 3 --microbatches 6 %s", cases[i]));
        assert_near(timeline_of(llama(), options).end_ms,
                    number_at(run_json("%s %s", llama(), options), "prediction.step_ms"), 1e-6);
    }
    assert_int_equal(timeline_of(llama(), "--stages 3 --microbatches 6").passes, 2 * 3 * 6);
}

static void an_asynchronous_trace_runs_at_the_period(void **state)
{
    const char *file = fixture("diamond.txt"), *options = "--split 2,1,2 --replicas 2,1,3";
    double period_ms = number_at(run_json("%s %s", file, options), "prediction.period_ms");
    Timeline timeline = timeline_of(file, options);
    assert_int_equal(timeline.passes, 2 * 3 * 24);
    assert_true(timeline.end_ms > 23 * period_ms && timeline.end_ms < 36 * period_ms);
}

static void a_schedule_needs_no_module_paths(void **state)
{
    const char *file = fixture("diamond.txt");
    assert_string_equal(
        exported("torch-schedule", file, "--schedule 1f1b --stages 2 --microbatches 3"),
        "0F0,0F1,0B0,0F2,0B1,0B2\n1F0,1B0,1F1,1B1,1F2,1B2\n");
    assert_refused(run("%s --export torch-schedule", file), 2, "no schedule pipedream");
    assert_refused(run("%s --export torch-schedule --schedule 1f1b --microbatches 9999999", file),
                   2, "too many actions");
}

static void schedules_are_pytorchs_own(void **state)
{
    glob_t found;
    assert_int_equal(glob(keep(text_format("%s/*.csv", shared("schedules"))), 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        Strings parts = strings_split(strrchr(found.gl_pathv[i], '/') + 1, "_.");
        const char *options = keep(
            text_format("--schedule %s --stages %s --chunks %s --microbatches %s", parts.items[0],
                        parts.items[1] + 1, parts.items[2] + 1, parts.items[3] + 1));
        assert_string_equal(exported("torch-schedule", llama(), options), slurp(found.gl_pathv[i]));
        strings_free(&parts);
    }
    globfree(&found);
}

static void the_capture_is_printed_whole(void **state)
{
    assert_string_equal(run("--print-capture").out,
                        slurp(fixture("../../data/stagecut_capture.py")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(megatron_gets_the_plan_and_the_model),
        cmocka_unit_test(a_layout_reads_back_as_its_split),
        cmocka_unit_test(splits_are_in_each_frameworks_syntax),
        cmocka_unit_test(python_gets_names_as_strings),
        cmocka_unit_test(tables_and_graphs_reopen_to_the_same_plan),
        cmocka_unit_test(pipedream_gets_arguments_in_their_order),
        cmocka_unit_test(real_profiles_reopen_too),
        cmocka_unit_test(cells_are_inert),
        cmocka_unit_test(dot_has_each_layer_once),
        cmocka_unit_test(the_trace_ends_with_the_step),
        cmocka_unit_test(an_asynchronous_trace_runs_at_the_period),
        cmocka_unit_test(a_schedule_needs_no_module_paths),
        cmocka_unit_test(schedules_are_pytorchs_own),
        cmocka_unit_test(the_capture_is_printed_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
