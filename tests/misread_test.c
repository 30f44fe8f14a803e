/* Files that are easily misread or needlessly refused, and the figures that they must give. */
#include "support/support.h"

#include "hardware/device_name.h"
#include "hardware/gpu.h"

#include <zlib.h>

#define COLUMNS "name,forward_ms,backward_ms,output_bytes,parameter_bytes\n"

static const Json *open_text(const char *text)
{
    return run_json("%s", scratch("input", text));
}

static void own_times_that_repeat_totals_count_once(void **state)
{
    const Json *json = open_text("Name  Self CPU total  CPU total  Number of Calls\n"
                                 "conv2d  8.000ms  8.000ms  1\n"
                                 "convolution  7.900ms  7.900ms  1\n"
                                 "lstm  5.000ms  5.000ms  1\n"
                                 "_cudnn_rnn  4.900ms  4.900ms  1\n"
                                 "CudnnRnnBackward  3.000ms  3.000ms  1\n"
                                 "_cudnn_rnn_backward  2.900ms  2.900ms  1\n"
                                 "Self CPU time total: 31.700ms\n");
    assert_close(sum_of(json, "layers", "forward_ms"), 13);
    assert_close(sum_of(json, "layers", "backward_ms"), 3);
    assert_contains(warnings_of(json), "repeats its totals");
}

static void tables_may_come_with_html_or_colours(void **state)
{
    static const char *const pages[] = {
        "<pre class=\"out\"><code>Name  Self CPU  CPU total  # of Calls\n"
        "aten::linear  <b>2.000ms</b>  2.000ms  1\naten::relu  1.000ms  1.000ms  1</code></pre>\n",
        "Name&nbsp;&nbsp;Self CPU&nbsp;&nbsp;CPU total&nbsp;&nbsp;# of Calls<br>"
        "aten::linear  2.000ms  2.000ms  1<br/>\naten::relu  1.000ms  1.000ms  1<br>",
        "  \033[32mName  Self CPU  CPU total  # of Calls\033[0m\n"
        "aten::linear  2.000ms  2.000ms  1\naten::relu  1.000ms  1.000ms  1\n",
        "<table>\n<tr><th>Name</th><th>Self CPU</th><th>CPU total</th><th># of Calls</th></tr>\n"
        "<tr>\n<td>aten::linear</td>\n<td>2.000ms</td>\n<td>2.000ms</td>\n<td>1</td>\n</tr>\n"
        "<tr><td>aten::relu</td><td>1.000ms</td><td>1.000ms</td><td>1</td></tr></table>\n"};
    for (int i = 0; i < COUNT_OF(pages); i++) {
        const Json *json = open_text(pages[i]);
        assert_int_equal(json_count(at(json, "layers")), 2);
        assert_close(sum_of(json, "layers", "forward_ms"), 3);
    }
}

typedef struct {
    const char *category, *name, *dims;
    int pid, start_us, us, correlation;
} Timed;

static void add(Buffer *events, Timed event)
{
    buffer_printf(
        events,
        "%s{\"ph\": \"X\", \"cat\": \"%s\", \"name\": \"%s\", \"pid\": %d, \"tid\": 1, "
        "\"ts\": %d, \"dur\": %d, \"args\": {\"correlation\": %d, \"Input Dims\": [%s]}}\n",
        events->length ? "," : "[", event.category, event.name, event.pid, event.start_us, event.us,
        event.correlation, event.dims ? event.dims : "");
}

static const Json *open_events(Buffer *events)
{
    buffer_putc(events, ']');
    return open_text(keep(buffer_take(events)));
}

/* Three rounds of two linear layers, from 16 features to `outputs`. */
static const Json *open_rounds(int outputs)
{
    const char *last = keep(text_format("[4, 32], [%d, 32]", outputs));
    Buffer events = {0};
    add(&events, (Timed){"cpu_op", "aten::empty", NULL, 1, 0, 0});
    for (int t = 1000; t <= 3000; t += 1000) {
        add(&events, (Timed){"cpu_op", "aten::relu", "[4, 16]", 1, t, 100});
        add(&events, (Timed){"cpu_op", "aten::linear", "[4, 16], [32, 16]", 1, t + 100, 200});
        add(&events, (Timed){"cpu_op", "aten::linear", last, 1, t + 300, 300});
    }
    return open_events(&events);
}

static void repeated_passes_are_not_a_deeper_model(void **state)
{
    const Json *passes = open_rounds(5), *blocks = open_rounds(16);
    assert_int_equal(json_count(at(passes, "layers")), 3);
    assert_close(sum_of(passes, "layers", "forward_ms"), 0.6);
    assert_close(number_at(passes, "model.details.steps"), 3);
    assert_int_equal(json_count(at(blocks, "layers")), 9);
}

static void other_accelerators_time_their_ops(void **state)
{
    Buffer events = {0};
    add(&events, (Timed){"cpu_op", "aten::linear", NULL, 9, 0, 10});
    add(&events, (Timed){"mtia_runtime", "runFunction", NULL, 9, 2, 3, 7});
    add(&events, (Timed){"mtia_ccp_events", "fc", NULL, 0, 20, 500, 7});
    add(&events, (Timed){"mtia_ccp_events", "dma_request", NULL, 0, 600, 80, 7});
    const Json *json = open_events(&events);
    assert_close(sum_of(json, "layers", "forward_ms"), 0.5);
    assert_string_equal(at(json, "model.device")->string, "mtia");
}

static void merged_ranks_are_told_apart(void **state)
{
    for (int devices = 1; devices <= 2; devices++) {
        Buffer events = {0};
        for (int rank = 0; rank < 2; rank++) {
            add(&events, (Timed){"cpu_op", "aten::linear", NULL, 50 + rank, rank, 10});
            add(&events, (Timed){"cuda_runtime", "cudaLaunchKernel", NULL, 50 + rank, 2, 3, 7});
            add(&events, (Timed){"kernel", "gemm", NULL, rank % devices, 20, 500 + 99 * rank, 7});
        }
        const Json *json = open_events(&events);
        assert_int_equal(json_count(at(json, "layers")), 1);
        assert_close(sum_of(json, "layers", "forward_ms"), 0.5);
        assert_contains(warnings_of(json), "2 processes: only those of pid 50");
    }
}

static void a_pool_may_take_the_whole_sequence(void **state)
{
    for (int branches = 1; branches <= 3; branches++) {
        Buffer dot = {0};
        buffer_printf(&dot,
                      "digraph { out [label=\"(4, 2)\" fillcolor=darkolivegreen1]\n"
                      "fc [label=MmBackward0] t [label=TBackward0] g [label=AccumulateGrad]\n"
                      "w [label=\"fc.weight\n(2, %d)\" fillcolor=lightblue]\n"
                      "join [label=%s] join -> fc -> out w -> g -> t -> fc\n",
                      30 * branches, branches > 1 ? "CatBackward0" : "ReluBackward0");
        for (int b = 0; b < branches; b++)
            for (const char *c =
                     "w# [label=\"c#.weight\n(30, 8, 3)\" fillcolor=lightblue]\n"
                     "g# [label=AccumulateGrad] c# [label=ConvolutionBackward0]\n"
                     "u# [label=UnsqueezeBackward0] p# [label=MaxPool2DWithIndicesBackward0]\n"
                     "s# [label=SqueezeBackward1] z# [label=SqueezeBackward1]\n"
                     "w# -> g# -> c# -> u# -> p# -> s# -> z# -> join\n";
                 *c; c++)
                buffer_putc(&dot, (char)(*c == '#' ? '0' + b : *c));
        buffer_putc(&dot, '}');
        const Json *json =
            run_json("%s --input-shape 4,8,100", scratch("text.dot", keep(buffer_take(&dot))));
        assert_close(number_at(json, "layers.%d.output_bytes", json_count(at(json, "layers")) - 2),
                     4 * 30 * branches * 4);
    }
}

static void one_statement_may_chain_thousands(void **state)
{
    enum { NODES = 6000 };
    Buffer dot = {0};
    buffer_puts(&dot, "digraph { node [label=ReluBackward0]\nn0 [label=TanhBackward0]\n"
                      "out [label=\"(4, 2)\" fillcolor=darkolivegreen1]\n");
    for (int i = 0; i < NODES; i++)
        buffer_printf(&dot, "n%d -> ", i);
    buffer_puts(&dot, "out [color=red] }");
    assert_int_equal(json_count(at(open_text(keep(buffer_take(&dot))), "layers")), NODES);
}

static void add_member(const char *path, const char *mode, const char *text)
{
    gzFile file = gzopen(path, mode);
    assert_int_equal(gzputs(file, text), strlen(text));
    assert_int_equal(gzclose(file), Z_OK);
}

static void what_follows_a_gzip_member_is_read(void **state)
{
    const char *path = scratch("rows.gz", NULL);
    add_member(path, "wb", COLUMNS "a,1,1,1,1\n");
    add_member(path, "ab", "b,2,1,1,1\n");
    add_member(path, "abT", "c,4,1,1,1\n");
    assert_close(sum_of(run_json("%s", path), "layers", "forward_ms"), 7);
}

static void a_hardware_file_loses_no_text(void **state)
{
    const char *path = scratch("a.ini", "[node] memory = 4GB\ngpu = T4\ngpus = 4\n");
    assert_refused(run("--hardware %s --report", path), 1, "a.ini:1: 'memory = 4GB' follows");
    path =
        scratch("b.ini", keep(text_format("[node];%0900d\ngpu = T4 ; %0900d\ngpus = 4\n", 0, 0)));
    assert_contains(run("--hardware %s --report", path).out, "4 x T4");
}

static void a_mixed_cluster_shows_its_range_of_rates(void **state)
{
    const char *path =
        scratch("mixed.ini", "[node]\ngpu = H100\ngpus = 2\n[node]\ngpu = T4\ngpus = 2\n");
    assert_contains(run("--hardware %s --report", path).out, "2 nodes at 12.5 GB/s to 400 GB/s");
}

static void pins_outlast_new_cuts(void **state)
{
    static const char *const commands[] = {"set target megatron", "set stages 2",
                                           "set layout Et*16|t*16L"};
    for (int i = 0; i < COUNT_OF(commands); i++)
        assert_contains(
            run("example:llama3-8b --pin block5 -c '%s' --export plan", commands[i]).out,
            "\"pinned\": [\"block5\"]");
}

static void devices_are_not_taken_for_their_namesakes(void **state)
{
    static const char *const cases[][2] = {
        {"NVIDIA A100-PCIE-40GB", "A100-40-PCIe"},
        {"NVIDIA A800-SXM4-40GB", "A800-40"},
        {"NVIDIA A800-SXM4-80GB", "A800-80"},
        {"NVIDIA H200 NVL", "H200-NVL"},
        {"NVIDIA GH200 144G HBM3e", "GH200-144"},
        {"Tesla V100-PCIE-16GB", "V100-16-PCIe"},
        {"Tesla V100S-PCIE-32GB", "V100S"},
        {"NVIDIA GeForce RTX 4070 Ti SUPER", "RTX4070TiSuper"},
        {"A100-SXM-80GB", "A100-80"},
        {"nvidia_a100_80gb", "A100-80"},
        {"NVIDIA A800 80GB PCIe", "A100-80-PCIe"},
        {"NVIDIA H100 NVL", "H100-NVL"},
        {"NVIDIA H800", "H800"},
        {"NVIDIA H800 PCIe", "H100-PCIe"},
        {"NVIDIA RTX PRO 6000 Blackwell Server Edition", "RTXPRO6000"},
        {"NVIDIA A100-SXM4-80GB MIG 1g.10gb", ""},
        {"a100_3g.20gb", ""},
        {"NVIDIA A100-SXM-64GB", ""},
        {"NVIDIA A40-12Q", ""},
        {"NVIDIA GeForce RTX 4090 Laptop GPU", ""},
        {"NVIDIA GeForce RTX 3080 Ti Laptop GPU", ""},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Gpu gpu = {0};
        assert_int_equal(gpu_identify(cases[i][0], &gpu), *cases[i][1] != '\0');
        assert_string_equal(gpu.name.text, cases[i][1]);
    }
}

static void doubtful_settings_are_told(void **state)
{
    assert_contains(
        warnings_of(run_json("example:llama3-8b --gpu T4 --precision bf16 --memory 99GB")),
        "T4 has no bf16");
    assert_contains(warnings_of(run_json("%s --hardware dgx-a100", fixture("diamond.txt"))),
                    "does not say where its times were measured");
    const char *unnamed = run("%s", fixture("diamond.txt")).out;
    assert_contains(unnamed, "does not say where its times were measured");
    assert_contains(unnamed, "hardware    4 GPUs, ");
    assert_contains(run("%s --profile-gpu V100-16", fixture("diamond.txt")).out, "4 x V100-16");
    assert_contains(warnings_of(run_json("example:vgg19 -c 'calibrate 1s'")), "large correction");
    assert_contains(warnings_of(run_json("example:vgg19 --seq-len 9")), "seq-len has no effect");
}

static void a_csv_is_known_by_its_header(void **state)
{
    static const char *const names[] = {"n -- x -- forward_compute_time=9", "digraph { a -> b }",
                                        "Name  Self CPU  CPU total", "torchrun train.py --tp 2"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        const Json *json = open_text(keep(text_format(COLUMNS "%s,1,1,1,1\n", names[i])));
        assert_string_equal(at(json, "layers.0.id")->string, names[i]);
    }
}

static void a_long_module_path_is_exported_whole(void **state)
{
    const char *name = keep(text_format("encoder.%0200d.attention", 0));
    const char *path = scratch(
        "long.json",
        keep(text_format("{\"stagecut\": 1, \"layers\": [{\"id\": \"a\", \"path\": \"a\", "
                         "\"forward_ms\": 1}, {\"id\": \"b\", \"path\": \"%s\", \"forward_ms\": 1, "
                         "\"inputs\": [\"a\"]}]}",
                         name)));
    assert_contains(run("%s --split 1,1 --schedule 1f1b --export torch", path).out, name);
    assert_contains(run("%s --split 1,1 --export plan", path).out, name);
}

static void a_refusal_says_what_to_do(void **state)
{
    static const char *const models[] = {
        "PK\3\4archive", "\x80\2\x8A\n", "\x08\x08\x12\7pytorch",
        "Net(\n  (conv1): Conv2d(3, 64, kernel_size=(7, 7))\n  (fc): Linear(64, 10)\n)\n",
        "Layer (type:depth-idx)    Output Shape    Param #\nConv2d: 1-1   [1, 8, 4, 4]   9,408\n"};
    for (int i = 0; i < COUNT_OF(models); i++)
        assert_refused(run("%s", scratch("model", models[i])), 1, "--print-capture");
    assert_refused(run("%s", scratch("a.csv", "op;ms\nconv;1\n")), 1,
                   "needs the columns name, forward_ms");
}

static void the_global_batch_gives_the_replicas(void **state)
{
    static const char *const shapes[] = {"--gpus 16", "--stages 4", "--split 9,8,8,9"};
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        const Json *json = run_json(
            "example:llama3-8b --global-batch 128 --microbatches 16 --microbatch-size 2 %s",
            shapes[i]);
        assert_int_equal(json_count(at(json, "stages")), 4);
        assert_close(number_at(json, "stages.3.replicas"), 4);
    }
}

static void clusters_are_drawn_in_order(void **state)
{
    const char *dot = run("example:vgg19 --stages 20 --export dot").out;
    for (int s = 0; s < 20; s++) {
        dot = strstr(dot, keep(text_format("cluster_%d {", s)));
        assert_non_null(dot);
    }
}

static void the_default_precision_is_one_that_the_gpu_has(void **state)
{
    assert_string_equal(
        at(run_json("example:llama3-8b --gpu T4 --memory 99GB"), "settings.precision")->string,
        "fp16");
}

static void bytes_are_whole(void **state)
{
    const Json *json = run_json("example:vgg19 --profile-batch 7 --microbatch-size 3");
    assert_true(fmod(number_at(json, "layers.0.output_bytes"), 1) == 0);
    assert_true(fmod(number_at(json, "ranks.0.memory.total"), 1) == 0);
}

static void recomputing_adds_no_activations(void **state)
{
    const char *path =
        scratch("wide.csv", "name,forward_ms,backward_ms,output_bytes,parameter_bytes,saved_bytes\n"
                            "a,1,1,1000,3,10\nb,1,1,1000,3,10\nc,1,1,1000,3,10\n");
    const char *flags = "--stages 3 --schedule 1f1b --recompute";
    assert_true(number_at(run_json("%s %s full", path, flags), "ranks.1.memory.activations") <=
                number_at(run_json("%s %s none", path, flags), "ranks.1.memory.activations"));
}

static void kept_plans_are_saved(void **state)
{
    const char *path = scratch("kept.json", NULL);
    run("example:vgg19 --split 5,20 --bandwidth 1GB/s -c 'keep slow' -c 'even 4' -c 'unset "
        "bandwidth' -c 'write %s' --report",
        path);
    const Json *before = run_json("example:vgg19 --split 5,20 --bandwidth 1GB/s"),
               *after = run_json("%s -c 'restore slow'", path);
    assert_int_equal(json_count(at(run_json("%s", path), "stages")), 4);
    assert_int_equal(json_count(at(after, "stages")), 2);
    assert_close(number_at(after, "stages.0.send_ms"), number_at(before, "stages.0.send_ms"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(own_times_that_repeat_totals_count_once),
        cmocka_unit_test(tables_may_come_with_html_or_colours),
        cmocka_unit_test(repeated_passes_are_not_a_deeper_model),
        cmocka_unit_test(other_accelerators_time_their_ops),
        cmocka_unit_test(merged_ranks_are_told_apart),
        cmocka_unit_test(a_pool_may_take_the_whole_sequence),
        cmocka_unit_test(one_statement_may_chain_thousands),
        cmocka_unit_test(what_follows_a_gzip_member_is_read),
        cmocka_unit_test(a_hardware_file_loses_no_text),
        cmocka_unit_test(a_mixed_cluster_shows_its_range_of_rates),
        cmocka_unit_test(pins_outlast_new_cuts),
        cmocka_unit_test(devices_are_not_taken_for_their_namesakes),
        cmocka_unit_test(doubtful_settings_are_told),
        cmocka_unit_test(a_csv_is_known_by_its_header),
        cmocka_unit_test(a_long_module_path_is_exported_whole),
        cmocka_unit_test(a_refusal_says_what_to_do),
        cmocka_unit_test(the_global_batch_gives_the_replicas),
        cmocka_unit_test(clusters_are_drawn_in_order),
        cmocka_unit_test(the_default_precision_is_one_that_the_gpu_has),
        cmocka_unit_test(bytes_are_whole),
        cmocka_unit_test(recomputing_adds_no_activations),
        cmocka_unit_test(kept_plans_are_saved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
