/* Opening a job: its settings, its model, its log and its hardware. */
#include "support/support.h"

#include "support/jobs.h"

#include <sys/stat.h>

static void assert_setting(const Json *json, const char *key, const char *value)
{
    assert_string_equal(json_string(at(json, "settings"), key, "?"), value);
}

/* The blocks of each stage. */
static const char *layout_of(const Json *json)
{
    Buffer text = {0};
    int stages = json_count(at(json, "stages"));
    for (int s = 0; s < stages; s++)
        buffer_printf(&text, "%s%.0f", s ? "," : "",
                      number_at(json, "stages.%d.layers", s) - (s == 0) - (s == stages - 1));
    return keep(buffer_take(&text));
}

static void a_script_opens_alone(void **state)
{
    const Json *json = run_json("%s", megatron_script(""));
    double block = 2 * 1024 * 1024 + 2 * 1024 * 256 + 3 * 1024 * 2816 + 2 * 1024;
    assert_close(number_at(json, "model.parameters"), 24 * block + 2 * 128000 * 1024 + 1024);
    assert_string_equal(layout_of(json), "6,6,6,6");
    assert_close(number_at(json, "settings.tp"), 2);
    assert_close(number_at(json, "stages.0.replicas"), 2);
    assert_close(number_at(json, "settings.microbatches"), 16);
    assert_close(number_at(json, "settings.zero"), 1);
    assert_close(number_at(json, "settings.seq_len"), 4096);
    assert_setting(json, "gpu", "H100");
    assert_setting(json, "precision", "bf16");
    assert_setting(json, "target", "megatron");
    assert_string_equal(warnings_of(json), "");
}

static void megatron_s_ways_to_cut_are_read(void **state)
{
    static const char *const cases[][2] = {
        {"--decoder-last-pipeline-num-layers 3", "7,7,7,3"},
        {"--decoder-first-pipeline-num-layers 4 --decoder-last-pipeline-num-layers 2", "4,9,9,2"},
        {"--num-layers 22 --account-for-embedding-in-pipeline-split "
         "--account-for-loss-in-pipeline-split",
         "5,6,6,5"},
        {"--num-layers-per-virtual-pipeline-stage 3", "3,3,3,3,3,3,3,3"},
        {"--pipeline-model-parallel-layout 'Et*8|(t*7|)*2,ttL'", "8,7,7,2"}};
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(layout_of(run_json("%s", megatron_script(cases[i][0]))), cases[i][1]);
}

static void flags_win_and_each_value_names_its_source(void **state)
{
    const char *script = megatron_script("");
    const Json *json = run_json("%s --tp 4", script);
    assert_close(number_at(json, "settings.tp"), 4);
    assert_close(number_at(json, "stages.0.replicas"), 1);
    assert_close(number_at(json, "settings.microbatches"), 32);
    assert_contains(run("%s -c set", script).out, "train.sh:");
}

static void what_is_unknown_or_unmodeled_is_named(void **state)
{
    const char *script = megatron_script("--context-parallel-size $CP --fp8-param-gather");
    setenv("CP", "2", true);
    const Json *json = run_json("%s", script);
    assert_close(number_at(json, "settings.cp"), 1);
    assert_contains(warnings_of(json), "--cp or --define CP=VALUE");
    assert_contains(warnings_of(json), "not modeled: fp8-param-gather");
    assert_close(number_at(run_json("%s --define CP=2", script), "settings.cp"), 2);
    json = run_json("%s", megatron_script("--context-parallel-size 4"));
    assert_contains(warnings_of(json), "names 16 GPUs, but its degrees need 32");
    assert_refused(run("%s --json", megatron_script("--micro-batch-size many")), 1,
                   "micro-batch-size: 'many'");
}

static void a_job_finds_its_model_or_asks_for_it(void **state)
{
    const char *line = scratch("serve.sh", "vllm serve ./tiny --tensor-parallel 2 -pp 2 "
                                           "--max-model-len 4K --kv-cache-dtype fp8_e4m3\n");
    assert_refused(run("%s --json", line), 1, "stagecut MODEL --job");
    mkdir(scratch("tiny", NULL), 0700);
    scratch("tiny/config.json", "{\"model_type\": \"llama\", \"num_hidden_layers\": 5, "
                                "\"hidden_size\": 512, \"num_attention_heads\": 8}");
    const Json *json = run_json("%s --output-len 96", line);
    assert_string_equal(layout_of(json), "3,2");
    assert_close(number_at(json, "settings.tp"), 2);
    assert_close(number_at(json, "settings.seq_len"), 4000);
    assert_setting(json, "kv_precision", "fp8");
    assert_setting(json, "engine", "vllm");
}

static void every_framework_s_file_is_read(void **state)
{
    static const struct {
        const char *text, *target;
        int tp, ranks, replicas, zero, microbatch_size;
    } cases[] = {
        {"trainer: {num_nodes: 2, devices: 8, precision: bf16}\nmodel:\n  micro_batch_size: 2\n"
         "  global_batch_size: 32\n  tensor_model_parallel_size: 4\n"
         "  pipeline_model_parallel_size: 2\n  optim: {name: distributed_fused_adam}\n",
         "megatron", 4, 2, 2, 1, 2},
        {"```yaml\nmodel:\n  tensor_model_parallel_size: 2\ntrain:\n  micro_batch_size: 4\n"
         "ddp:\n  grad_reduce_in_fp32: true\n```\n",
         "megatron", 2, 1, 1, 0, 4},
        {"[training]\nlocal_batch_size = 8\n[parallelism]\ndata_parallel_shard_degree = 4\n"
         "pipeline_parallel_degree = 2\npipeline_parallel_microbatch_size = 2\n",
         "torchtitan", 1, 2, 4, 3, 2},
        {"{\"train_batch_size\": 64, \"train_micro_batch_size_per_gpu\": 4,\n"
         " \"gradient_accumulation_steps\": 2, \"zero_optimization\": {\"stage\": 2}}",
         "deepspeed", 1, 1, 8, 2, 4},
        {"python -m sglang.launch_server --model-path m --tp 2 --dp-size 4", "sglang", 2, 1, 4, 0,
         1},
        {"llama-server -m m.gguf -ngl 99 -ts 3,1", "llama.cpp", 1, 2, 1, 0, 1}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const Json *json = run_json("example:llama3-8b --job - <%s", scratch("job", cases[i].text));
        assert_setting(json, "target", cases[i].target);
        assert_close(number_at(json, "settings.tp"), cases[i].tp);
        assert_int_equal(json_count(at(json, "ranks")), cases[i].ranks);
        assert_close(number_at(json, "stages.0.replicas"), cases[i].replicas);
        assert_close(json_number(at(json, "settings"), "zero", 0), cases[i].zero);
        assert_close(number_at(json, "settings.microbatch_size"), cases[i].microbatch_size);
    }
}

static const char *logged(double step_ms, const char *more)
{
    Buffer log = {0};
    for (int step = 1; step <= 6; step++)
        buffer_printf(&log,
                      "15:  iteration %d/ 9 | elapsed time per iteration (ms): %.1f | global batch "
                      "size: 64 |\n",
                      step, step == 1 ? 9 * step_ms : step_ms);
    buffer_printf(&log,
                  "[Rank 12] (after 1 iterations) memory (MB) | allocated: 1.0 | max allocated: "
                  "9000.0 | reserved: 3.0 | max reserved: 10000.0\n%s",
                  more);
    return keep(text_format("%s --log %s", megatron_script(""),
                            scratch("train.log", keep(buffer_take(&log)))));
}

static void the_log_stands_beside_the_prediction(void **state)
{
    double predicted_ms = number_at(run_json("%s", megatron_script("")), "prediction.step_ms");
    double measured_ms = round(2 * predicted_ms);
    const char *options = logged(measured_ms, "");
    const Json *json = run_json("%s", options);
    assert_close(number_at(json, "prediction.step_ms"), predicted_ms);
    assert_close(number_at(json, "measured.step_ms"), measured_ms);
    assert_close(number_at(json, "measured.ranks.0.rank"), 3);
    assert_close(number_at(json, "measured.ranks.0.reserved_bytes"), 10000 * 1048576.0);
    assert_contains(warnings_of(json), "the measured step is 2.00 times the predicted; likely");
    assert_near(number_at(run_json("%s -c calibrate", options), "prediction.step_ms"), measured_ms,
                1e-3);
    assert_false(json_flag(at(run_json("%s --tp 1", options), "measured"), "as_run", true));
    assert_null(strstr(warnings_of(run_json("%s", logged(predicted_ms, ""))), "measured step"));
    json = run_json("%s",
                    logged(predicted_ms, "[rank5]: torch.OutOfMemoryError: CUDA out of memory\n"));
    assert_contains(warnings_of(json), "ran out of memory on GPU 5, in stage 1");
}

static void another_models_log_gives_no_options(void **state)
{
    const char *script = scratch("small.sh", "python pretrain_gpt.py --num-layers 4 --hidden-size "
                                             "512 --num-attention-heads 8 --vocab-size 1024\n");
    const char *log =
        scratch("large.log", "------------------------ arguments ------------------------\n"
                             "  group_query_attention ........................... True\n"
                             "  hidden_size ..................................... 4096\n"
                             "  num_query_groups ................................ 32\n"
                             "-------------------- end of arguments ---------------------\n");
    const Json *json = run_json("%s --log %s", script, log);
    assert_contains(warnings_of(json), "log of another model (hidden 4096, not 512)");
    assert_close(number_at(json, "model.parameters"),
                 number_at(run_json("%s", script), "model.parameters"));
}

static void a_server_is_calibrated_by_its_cache(void **state)
{
    static const char *const logs[] = {
        "INFO [utils.py:3] non-default args: {'model': 'a/b', 'tensor_parallel_size': 2}\n"
        "INFO GPU KV cache size: 880,000 tokens\n",
        "[2026-01-01] server_args=ServerArgs(model_path='a/b', tp_size=2, "
        "mem_fraction_static=0.85)\n"
        "[2026-01-01 TP1] KV Cache is allocated. #tokens: 880000, K size: 1 GB, V size: 1 GB\n"};
    for (int i = 0; i < COUNT_OF(logs); i++) {
        const Json *json = run_json("example:llama3-8b --gpu H100 --log %s -c calibrate",
                                    scratch("server.log", logs[i]));
        assert_near(number_at(json, "prediction.kv_tokens"), 880000, 1e-3);
    }
}

static void a_saved_plan_keeps_its_job(void **state)
{
    const char *plan = scratch("saved.json", NULL);
    assert_int_equal(run("%s -o %s", logged(700, ""), plan).status, 0);
    assert_close(number_at(run_json("%s", plan), "measured.step_ms"), 700);
    assert_string_equal(run("%s --export job", plan).out, slurp(megatron_script("")));
}

static void a_plan_of_format_2_opens_whole(void **state)
{
    const char *plan = fixture("job-plan-format-2.json");
    const Json *json = run_json("%s", plan);
    assert_string_equal(layout_of(json), "3,1");
    assert_close(number_at(json, "measured.step_ms"), 120);
    assert_string_equal(warnings_of(json), "");
    assert_contains(run("%s --tp 1 --export job", plan).out, "TP=1\n");
    assert_close(number_at(run_json("%s --search", plan), "settings.tp"), 1);
}

static void each_change_gains_what_it_says(void **state)
{
    const char *script = megatron_script("--recompute-granularity full");
    const Json *json = run_json("%s", script);
    double last = INFINITY;
    assert_true(json_count(at(json, "changes")) >= 2);
    for (int i = 0; i < 2; i++) {
        double promised = number_at(json, "changes.%d.samples_per_s", i);
        const Json *adopted = run_json("%s -c explain -c 'adopt %d'", script, i + 1);
        assert_close(number_at(adopted, "prediction.samples_per_s"), promised);
        assert_true(promised > number_at(json, "prediction.samples_per_s") && promised <= last);
        last = promised;
    }
}

static void nvidia_smi_is_hardware(void **state)
{
    const char *csv = scratch("smi.csv", "name, memory.total [MiB], memory.used [MiB]\n"
                                         "NVIDIA GeForce RTX 4090, 24564 MiB, 2000 MiB\n\n"
                                         "NVIDIA GeForce RTX 3080, 10240 MiB, 0 MiB\n");
    const Json *json = run_json("example:resnet18 --hardware %s", csv);
    assert_string_equal(json_string(at(json, "ranks.1"), "gpu", ""), "RTX3080");
    assert_close(number_at(json, "ranks.0.memory.capacity"), 24564 * 1048576.0);
    assert_contains(warnings_of(json), "free-memory");
    json = run_json("example:resnet18 --hardware %s --free-memory", csv);
    assert_close(number_at(json, "ranks.0.memory.capacity"), 22564 * 1048576.0);
    const char *tool =
        scratch("nvidia-smi", keep(text_format("#!/bin/sh\n[ $1 != topo ] && cat %s\n", csv)));
    chmod(tool, 0700);
    setenv("PATH", keep(text_format("%s:%s", scratch("", NULL), getenv("PATH"))), true);
    assert_close(
        number_at(run_json("example:resnet18 --hardware local"), "ranks.1.memory.capacity"),
        10240 * 1048576.0);
}

static void unlike_gpus_stay_one_machine(void **state)
{
    const char *csv = scratch("two.csv", "name, memory.total [MiB]\n"
                                         "NVIDIA GeForce RTX 4090, 24564 MiB\n"
                                         "NVIDIA Unheard Of, 20000 MiB\n");
    assert_refused(run("example:llama3-8b --hardware %s", csv), 1, "--gpu names the nearest");
    const char *flags = keep(
        text_format("example:llama3-8b --hardware %s --gpu RTX3080 --target vllm --stages 2", csv));
    const Json *json = run_json("%s", flags);
    assert_string_equal(at(json, "ranks.0.gpu")->string, "RTX4090");
    assert_string_equal(at(json, "ranks.1.gpu")->string, "RTX3080");
    assert_close(number_at(json, "ranks.1.memory.capacity"), 20000 * 1048576.0);
    const char *command = run("%s --export command", flags).out;
    assert_contains(command, "--pipeline-parallel-size 2");
    assert_null(strstr(command, "nodes"));
    assert_null(strstr(run("%s", flags).out, "2 nodes"));
}

static void the_summary_names_no_switch_that_is_off(void **state)
{
    assert_null(strstr(run("%s -c compare", megatron_script("")).out, " overlap"));
    assert_contains(run("%s", megatron_script("--tp-comm-overlap")).out, " overlap");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_script_opens_alone),
        cmocka_unit_test(megatron_s_ways_to_cut_are_read),
        cmocka_unit_test(flags_win_and_each_value_names_its_source),
        cmocka_unit_test(what_is_unknown_or_unmodeled_is_named),
        cmocka_unit_test(a_job_finds_its_model_or_asks_for_it),
        cmocka_unit_test(every_framework_s_file_is_read),
        cmocka_unit_test(the_log_stands_beside_the_prediction),
        cmocka_unit_test(another_models_log_gives_no_options),
        cmocka_unit_test(a_server_is_calibrated_by_its_cache),
        cmocka_unit_test(a_saved_plan_keeps_its_job),
        cmocka_unit_test(a_plan_of_format_2_opens_whole),
        cmocka_unit_test(each_change_gains_what_it_says),
        cmocka_unit_test(nvidia_smi_is_hardware),
        cmocka_unit_test(unlike_gpus_stay_one_machine),
        cmocka_unit_test(the_summary_names_no_switch_that_is_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
