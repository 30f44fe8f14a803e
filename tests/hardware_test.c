/* The GPU catalog, hardware files and the network. */
#include "support/support.h"

#include "base/data.h"
#include "base/ini_file.h"
#include "cost/price.h"
#include "hardware/cluster_file.h"
#include "hardware/device_name.h"
#include "hardware/network.h"

/* 100 MB/ms inside a node, and 20 MB/ms out of it over two cards. */
static const char two_level[] =
    "[node]\ngpu = H100\ngpus = 4\nnetwork_cards = 2\n"
    "intra_bandwidth = 100GB/s\nintra_efficiency = 1\nintra_latency = 1ms\n"
    "inter_bandwidth = 40GB/s\ninter_efficiency = 0.5\ninter_latency = 7ms\n";

static Cluster cluster_of(const char *text)
{
    Settings settings = settings_default();
    Cluster cluster;
    Error error;
    setting_set(&settings, SET_HARDWARE, "test.ini", NULL);
    setting_set(&settings, SET_HARDWARE_TEXT, text, NULL);
    if (!cluster_build(&cluster, &settings, "T4", &error))
        fail_test("%s", error.message);
    settings_free(&settings);
    return cluster;
}

static void the_catalog_is_complete(void **state)
{
    Strings names = {0};
    gpu_names(&names);
    assert_int_equal(names.count, 56);
    for (int i = 0; i < names.count; i++) {
        Gpu gpu;
        assert_true(gpu_find(names.items[i], &gpu, NULL));
        for (const Figure *figure = gpu_figures; figure->key; figure++)
            if (!strstr("bf16 fp8_tflops fp4_tflops tuned_attention nvlink_domain used_memory",
                        figure->key))
                assert_true(*figure_in(figure, &gpu, figure->key) > 0);
    }
    strings_free(&names);
    data_names("clusters/", &names);
    for (int i = 0; i < names.count; i++)
        assert_int_equal(cluster_of(data_find("clusters/", names.items[i])).kind_count, 1);
    strings_free(&names);
}

static bool sets_a_figure(void *context, const char *section, const char *key, const char *value,
                          Error *error)
{
    union {
        Gpu gpu;
        Engine engine;
    } record;
    return !key || text_equal(key, "like") || text_equal(key, "devices") ||
           figure_set(gpu_figures, &record, key, value, "", NULL) ||
           figure_set(engine_figures, &record, key, value, "", error);
}

static void every_line_of_the_catalogs_sets_a_figure(void **state)
{
    static const char *const files[] = {"gpus", "engines", "fitted"};
    Error error;
    for (int i = 0; i < COUNT_OF(files); i++)
        if (!ini_file_parse(files[i], data_find("", files[i]), sets_a_figure, NULL, &error))
            fail_test("%s", error.message);
}

static void drivers_names_are_recognised(void **state)
{
    static const char *const cases[][2] = {{"Tesla V100-SXM2-32GB", "V100-32"},
                                           {"NVIDIA A100-SXM4-40GB", "A100-40"},
                                           {"NVIDIA A100 80GB PCIe", "A100-80-PCIe"},
                                           {"NVIDIA H100 PCIe", "H100-PCIe"},
                                           {"NVIDIA H100 80GB HBM3", "H100"},
                                           {"NVIDIA L4", "L4"},
                                           {"NVIDIA GB200", "GB200"},
                                           {"NVIDIA GeForce RTX 3080 Ti", "RTX3080Ti"},
                                           {"NVIDIA GeForce RTX 4070", "RTX4070"},
                                           {"NVIDIA GeForce RTX 4070 SUPER", "RTX4070Super"},
                                           {"NVIDIA GeForce RTX 5060 Ti", "RTX5060Ti"},
                                           {"NVIDIA GH200 144G HBM3e", "GH200-144"},
                                           {"NVIDIA GH200 480GB", "GH200-96"},
                                           {"AMD Instinct MI300X", "MI300X"}};
    Gpu gpu;
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_true(gpu_identify(cases[i][0], &gpu));
        assert_string_equal(gpu.name.text, cases[i][1]);
    }
    assert_false(gpu_identify("NVIDIA T400", &gpu));
    assert_false(gpu_identify("NVIDIA GeForce RTX 3060 Ti", &gpu));
}

static void a_name_may_be_typed_freely(void **state)
{
    const Json *json = run_json("example:llama3-8b --gpu 'rtx 3090,a100_80'");
    assert_string_equal(at(json, "ranks.0.gpu")->string, "RTX3090");
    assert_string_equal(at(json, "ranks.1.gpu")->string, "A100-80");
    json = run_json("example:llama3-8b -c 'gpu RTX 5090' -c 'gpu 1 H100 NVL'");
    assert_string_equal(at(json, "ranks.0.gpu")->string, "RTX5090");
    assert_string_equal(at(json, "ranks.1.gpu")->string, "H100-NVL");
    assert_refused(run("example:llama3-8b --gpu 3090"), 2, "(one of: RTX3090, RTX3090Ti)");
    assert_refused(run("example:llama3-8b --gpu 'NVIDIA GeForce RTX 5080'"), 2,
                   "(one of: RTX5080)");
}

static void kernels_follow_the_roofline(void **state)
{
    Gpu gpu = {.memory_bandwidth = 2e12,
               .memory_efficiency = 0.5,
               .tflops = {[RATE_HALF] = 100, [RATE_FP32] = 10},
               .sustained = 1,
               .compute_efficiency = 0.5,
               .matmul_efficiency = 0.8,
               .multiprocessors = 2,
               .launch_ms = 0.25};
    assert_close(gpu_kernel(&gpu, RATE_HALF, 1e11, 1e9).ms, 0.25 + 2);
    assert_true(gpu_kernel(&gpu, RATE_HALF, 1e11, 1e9).by_compute);
    assert_close(gpu_kernel(&gpu, RATE_HALF, 1e11, 3e9).ms, 0.25 + 3);
    assert_false(gpu_kernel(&gpu, RATE_HALF, 1e11, 3e9).by_compute);
    assert_close(gpu_kernel(&gpu, RATE_FP32, 1e11, 3e9).ms, 0.25 + 20);

    Device device = {.gpu = gpu};
    Workload work = {.engine = engine_plain()};
    Op product = {.kind = OP_MATMUL, .operands = DTYPE_BF16, .shape = {2, 1e3, 1e3, 1e3}};
    assert_close(op_price(&device, &work, &product).forward.gpu_ms,
                 0.25 + 2e3 * (2e6 + 16384) / 8e10);
    product.forward.moved_bytes = 2e9;
    assert_close(op_price(&device, &work, &product).forward.gpu_ms, 0.25 + 2);
    assert_int_equal(op_price(&device, &work, &product).bound, BOUND_MEMORY);
}

static void transfers_share_a_nodes_cards(void **state)
{
    Cluster cluster = cluster_of(two_level);
    assert_close(link_ms(network_link(&cluster, (GpuSpan){0, 1}, (GpuSpan){1, 1}), 200e6), 1 + 2);
    assert_close(link_ms(network_link(&cluster, (GpuSpan){3, 1}, (GpuSpan){4, 1}), 200e6), 7 + 20);
    assert_close(link_ms(network_link(&cluster, (GpuSpan){0, 4}, (GpuSpan){4, 4}), 200e6), 7 + 40);
    assert_close(link_ms(network_link(&cluster, (GpuSpan){0, 1}, (GpuSpan){4, 1}), 0), 0);
}

static void collectives_use_both_levels(void **state)
{
    Cluster cluster = cluster_of(two_level);
    assert_close(link_ms(network_all_reduce(&cluster, (GpuSpan){0, 4}, 1), 200e6), 6 + 1.5 * 2);
    assert_close(link_ms(network_all_reduce(&cluster, (GpuSpan){0, 8}, 1), 200e6),
                 (6 + 1.5 * 2) + (14 + 10));
    assert_close(link_ms(network_all_reduce(&cluster, (GpuSpan){0, 8}, 4), 200e6), 14 + 40);
    assert_close(link_ms(network_all_to_all(&cluster, (GpuSpan){0, 4}, 1), 200e6), 1 + 1.5);
    assert_close(link_ms(network_all_to_all(&cluster, (GpuSpan){0, 8}, 1), 200e6), 7 + 20);
}

static void unlike_nodes_differ_in_pace_and_memory(void **state)
{
    const char *file = scratch("mixed.ini", "; two machines\r\n[node new]\r\nmemory = 50GB\r\n"
                                            "GPU = h100\r\ngpus = 1 # each\r\n\r\n"
                                            "[node old]\r\n  gpu: V100-32\r\n  gpus = 1\r\n");
    const Json *json = run_json("example:llama3-8b --hardware %s", file);
    assert_close(number_at(json, "ranks.0.memory.capacity"), 50e9);
    assert_close(number_at(json, "ranks.1.memory.capacity"), 32.0 * (1 << 30));
    assert_true(number_at(json, "layers.32.forward_ms") >
                3 * number_at(json, "layers.1.forward_ms"));
    assert_refused(run("example:llama3-8b --hardware %s --gpus 3", file), 2, "has 2 GPUs");
}

static void bad_files_name_the_line(void **state)
{
    static const char *const cases[][2] = {
        {"", "no [node] section"},
        {"gpu = T4\n", "bad.ini:1: 'gpu' comes before"},
        {"[rack]\n", "bad.ini:1: unknown section"},
        {"[node]\ngpu = T4\n", "lacks 'gpus = N'"},
        {"[node]\ngpu = H1000\n", "bad.ini:2: unknown GPU 'H1000'"},
        {"[node]\ngpu = T4\ngpus = 0\n", "bad.ini:3: gpus"},
        {"[node]\ngpus = 1\ngpus = 2\n", "bad.ini:3: 'gpus' is given twice"},
        {"[node]\nmemory = 80\n", "bad.ini:2: memory"},
        {"[node]\nmatmul_efficiency = 70\n", "must be at most 1"},
        {"[node]\nintra_bandwith = 1GB/s\n", "intra_bandwidth"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_refused(run("example:llama3-8b --hardware %s", scratch("bad.ini", cases[i][0])), 1,
                       cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_catalog_is_complete),
        cmocka_unit_test(every_line_of_the_catalogs_sets_a_figure),
        cmocka_unit_test(drivers_names_are_recognised),
        cmocka_unit_test(a_name_may_be_typed_freely),
        cmocka_unit_test(kernels_follow_the_roofline),
        cmocka_unit_test(transfers_share_a_nodes_cards),
        cmocka_unit_test(collectives_use_both_levels),
        cmocka_unit_test(unlike_nodes_differ_in_pace_and_memory),
        cmocka_unit_test(bad_files_name_the_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
