/* Logs of runs, and what nvidia-smi prints. */
#include "support/support.h"

#include "launch/log.h"
#include "launch/smi.h"
#include "support/launch_text.h"

#include <stdio.h>

#define MIB 1048576.0
#define GIB 1073741824.0

/* Fed a byte at a time, since a block may end anywhere. The caller frees the ranks. */
static Measured read_log(const char *text, LogFramework framework, const char *summary)
{
    assert_true(log_recognises(text));
    LogReader *reader = log_reader_new();
    for (const char *at = text; *at; at++)
        log_reader_feed(reader, at, 1);
    LaunchFile file;
    Measured measured;
    log_reader_finish(reader, &file, &measured);
    assert_string_equal(launch_summary(&file), summary);
    assert_int_equal(measured.framework, framework);
    return measured;
}

static void megatron_gives_its_arguments_step_and_ranks(void **state)
{
    const char *text =
        "0: using world size: 8, data-parallel size: 2\n"
        "0:   bf16 ............................................ True\n"
        "0:   modules ......................................... ['mlp', 'moe']\n"
        "0:   layout .......................................... None\n"
        "ninja ...... [OKAY]\n"
        "7: iteration 1/ 9 | elapsed time per iteration (ms): 9000 |\n"
        "7: iteration 2/ 9 | elapsed time\xC2\xA0per iteration (ms):\xC2\xA0"
        "110 |\n"
        "7: iteration 3/ 9 | elapsed time per iteration (ms): 500 |\n"
        "7: iteration 4/ 9 | elapsed time per iteration (ms): 100 |\n"
        "[Rank 4] (after 1 iterations) memory (MB) | max allocated: 2.5 | max reserved: 4\n"
        "[Rank 4] (after 2 iterations) memory (MB) | max allocated: 3.5 | max reserved: 4\n";
    Measured measured = read_log(text, LOG_MEGATRON, ": bf16=true modules=mlp moe layout gpus=8");
    assert_close(measured.step_ms, 110);
    assert_close(measured.steps, 3);
    assert_close(measured.rank_count, 1);
    assert_close(measured.ranks[0].rank, 4);
    assert_close(measured.ranks[0].allocated_bytes, 3.5 * MIB);
    assert_close(measured.ranks[0].reserved_bytes, 4 * MIB);
    free(measured.ranks);
}

static void the_last_run_holds(void **state)
{
    const char *text = "7: iteration 1/ 9 | elapsed time per iteration (ms): 9 |\n"
                       "7: iteration 2/ 9 | elapsed time per iteration (ms): 9 |\n"
                       "CUDA out of memory\n"
                       "---- arguments ----\n"
                       "7: iteration 3/ 9 | elapsed time per iteration (ms): 900 |\n"
                       "7: iteration 4/ 9 | elapsed time per iteration (ms): 20 |\n";
    Measured measured =
        read_log(text, LOG_MEGATRON, ":; the log holds several runs; the last is read");
    assert_close(measured.step_ms, 20);
    assert_close(measured.out_of_memory, false);
    free(measured.ranks);
}

static void bridge_prints_yaml_and_gigabytes(void **state)
{
    const char *text = "------- Task Configuration -------\n"
                       "model:\n"
                       "  num_layers: 2\n"
                       "------\n"
                       "Step Time : 9.00s GPU\n"
                       "Step Time : 1.25s GPU\n"
                       "[Rank 0] memory (GB) | mem-max-allocated-gigabytes: 1.5\n";
    Measured measured = read_log(text, LOG_BRIDGE, ": model.num_layers=2");
    assert_close(measured.step_ms, 1250);
    assert_close(measured.ranks[0].allocated_bytes, 1.5e9);
    free(measured.ranks);
}

static void nemo_redraws_a_progress_bar(void **state)
{
    const char *text = "[NeMo I x] *** Experiment configuration ***\n"
                       "[NeMo I x]\n"
                       "    model:\n"
                       "      num_layers: 2\n"
                       "[NeMo W x] a\n"
                       "global_step=0.000, train_step_timing in s=9.0]\r"
                       "global_step=0.000, train_step_timing in s=9.0]\r"
                       "global_step=1.000, train_step_timing in s=2.5]\r";
    Measured measured = read_log(text, LOG_NEMO, ": model.num_layers=2");
    assert_close(measured.step_ms, 2500);
    free(measured.ranks);
}

static void torchtitan_gives_tokens_a_second(void **state)
{
    const char *text =
        "[rank0]:Building 2-D device mesh with ['dp_shard', 'tp'], [4, 2]\n"
        "[rank0]:CUDA capacity: NVIDIA H100 with 79.5GiB memory\n"
        "[rank0]:Applied FullAC activation checkpointing to the model\n"
        "[rank0]:Trainer is initialized with global batch size 16, sequence length 1000\n"
        "[rank0]:\033[31mstep:  1  \033[38;2;5mmemory: 20.00GiB(9%)  tps: 10\n"
        "[rank3]:\033[31mstep:  1  \033[38;2;5mmemory: 20.00GiB(9%)  tps: 10\n"
        "[rank3]:\033[31mstep: 10  \033[38;2;5mmemory: 30.00GiB(9%)  tps: 4,000\033[39m\n";
    Measured measured =
        read_log(text, LOG_TORCHTITAN,
                 ": parallelism.data_parallel_shard_degree=4 parallelism.tensor_parallel_degree=2 "
                 "activation_checkpoint.mode=full training.global_batch_size=16 "
                 "training.seq_len=1000 gpus=8");
    assert_close(measured.step_ms, 500);
    assert_close(measured.tokens_per_gpu_s, 4000);
    assert_close(measured.ranks[1].rank, 3);
    assert_close(measured.ranks[1].reserved_bytes, 30 * GIB);
    assert_close(measured.gpu_bytes, 79.5 * GIB);
    free(measured.ranks);
}

static void deepspeed_gives_samples_a_second(void **state)
{
    const char *text = "n1: [x] [config.py:9:print_user_config]   json = {\n"
                       "n1:     \"train_batch_size\": 2.000000e+03,\n"
                       "n2: another node\n"
                       "n1:     \"zero_optimization\": {\"stage\": 2}\n"
                       "n1: }\n"
                       "n1: global_step=3, CurrSamplesPerSec=100, MaxMemAllocated=6.5GB\n"
                       "n1: global_step=4, CurrSamplesPerSec=500, MaxMemAllocated=6.5GB\n";
    Measured measured =
        read_log(text, LOG_DEEPSPEED, ": train_batch_size=2000 zero_optimization.stage=2");
    assert_close(measured.step_ms, 4000);
    assert_close(measured.ranks[0].allocated_bytes, 6.5 * GIB);
    free(measured.ranks);
}

static void vllm_gives_its_tightest_cache(void **state)
{
    const char *text =
        "INFO non-default args: {'model': 'a/b', 'tensor_parallel_size': 2, 'x': {'y': True}}\n"
        "INFO LLM engine (v0.9) with config: model='a/b', dtype=torch.bfloat16, "
        "quantization=None,\n"
        "(Worker_TP0 pid=1) Model loading took 7.5 GiB and 3 seconds\n"
        "GPU KV cache size: 44,952 tokens\n"
        "GPU KV cache size: 34,952 tokens, Maximum concurrency for 8,192 tokens per request: 4x\n"
        "(Worker_PP1_TP1 pid=2) CUDA out of memory. GPU 3 has a total capacity of 80 GiB\n";
    Measured measured = read_log(text, LOG_VLLM,
                                 ": model=a/b tensor_parallel_size=2 x.y=true dtype=bfloat16 "
                                 "quantization max_model_len=8192");
    assert_close(measured.kv_tokens, 34952);
    assert_close(measured.weight_bytes, 7.5 * GIB);
    assert_close(measured.oom_rank, 3);
    assert_close(measured.oom_gpu, 3);
    assert_close(measured.oom_line, 6);
    free(measured.ranks);
}

static void sglang_gives_its_arguments(void **state)
{
    const char *text =
        "[x] server_args=ServerArgs(model_path='a/b', tp_size=2, m=<M.A: 1>, l=[1, 2], q=None)\n"
        "[x TP0] Load weight end. avail mem=60.00 GB, mem usage=33.5 GB.\n"
        "[x TP0] KV Cache is allocated. #tokens: 2048, K size: 1.25 GB, V size: 1.25 GB\n";
    Measured measured = read_log(text, LOG_SGLANG, ": model_path=a/b tp_size=2 m=<M.A: 1> l=1 2 q");
    assert_close(measured.kv_tokens, 2048);
    assert_close(measured.kv_bytes, 2.5 * GIB);
    assert_close(measured.weight_bytes, 33.5 * GIB);
    free(measured.ranks);
}

static void an_echoed_command_gives_its_options(void **state)
{
    const char *text =
        "+ NGPU=8\n"
        "+ torchrun --nproc_per_node=8 -m torchtitan.train --compile.enable --training.steps=9\n"
        "[titan] x\n";
    Measured measured = read_log(
        text, LOG_TORCHTITAN, "torchtitan.train: compile.enable=true training.steps=9 nodes=1x8");
    assert_close(measured.steps, 0);
    free(measured.ranks);
}

static void the_global_rank_runs_out_of_memory(void **state)
{
    const char *text = "[default1]:[rank9]: torch.OutOfMemoryError: CUDA out of memory. GPU 1 has\n"
                       "[rank2]: CUDA out of memory.\n";
    Measured measured = read_log(text, LOG_UNKNOWN, ":");
    assert_close(measured.oom_rank, 9);
    assert_close(measured.oom_gpu, 1);
    free(measured.ranks);
}

static void a_long_log_is_sampled_fairly(void **state)
{
    LogReader *reader = log_reader_new();
    for (int i = 1; i <= 200000; i++) {
        char line[80];
        log_reader_feed(reader, line,
                        snprintf(line, sizeof line, "steps: %d iter time (s): %d\n", i, i));
    }
    LaunchFile file;
    Measured measured;
    log_reader_finish(reader, &file, &measured);
    assert_int_equal(measured.steps, 199999);
    assert_near(measured.step_ms, 1e8, 0.02);
    launch_free(&file);
}

static void a_script_is_no_log(void **state)
{
    assert_false(log_recognises("# GPU KV cache size: 5\ngrep 'Step Time : ' log\nvllm serve m\n"));
    assert_false(log_recognises("name,forward_ms\na,1\n"));
}

static Smi read_smi(const char *text)
{
    Smi smi;
    assert_true(smi_recognises(text));
    assert_true(smi_parse("smi", text, &smi, NULL));
    return smi;
}

static void the_table_and_topology_are_read_together(void **state)
{
    Smi smi = read_smi(slurp(fixture("fuzz/smi.seed")));
    assert_int_equal(smi.gpu_count, 3);
    assert_string_equal(smi.gpus[0].name, "NVIDIA H100 80GB HBM3");
    assert_close(smi.gpus[0].used_bytes, 437 * MIB);
    assert_string_equal(smi.gpus[1].name, "NVIDIA RTX 6000 Ada Gene");
    assert_true(smi.gpus[1].name_cut);
    assert_close(smi.gpus[1].total_bytes, 49140 * MIB);
    assert_int_equal(smi.worst.kind, SMI_NODE);
    assert_int_equal(smi.best.nvlinks, 12);
    assert_int_equal(
        read_smi("\t\033[4mGPU0 GPU1 CPU Affinity\033[0m\nGPU0 X PHB 0\nGPU1 PHB X 0\n").best.kind,
        SMI_PHB);
}

static void a_query_is_read_in_each_form(void **state)
{
    static const char *const forms[] = {
        "name, memory.total [MiB], memory.used [MiB]\nTesla T4, 15360 MiB, 9 MiB\n",
        "memory.free [MiB], memory.total [MiB], name\n15351, 15360, Tesla T4\n",
        "0, Tesla T4, 9 MiB, 15360 MiB, 30\n",
        "Tesla T4, 15360, 9",
        "\"name\",\"memory.total\",\"memory.used\"\n \n\"Tesla T4\",\"15360\",\"9\"\n",
    };
    for (int i = 0; i < COUNT_OF(forms); i++) {
        Smi smi = read_smi(forms[i]);
        assert_int_equal(smi.gpu_count, 1);
        assert_string_equal(smi.gpus[0].name, "Tesla T4");
        assert_close(smi.gpus[0].total_bytes, 15360 * MIB);
        assert_close(smi.gpus[0].used_bytes, 9 * MIB);
    }
    assert_true(isnan(read_smi("NVIDIA GB10, [N/A]\n").gpus[0].total_bytes));
    assert_false(smi_recognises("[node]\ngpu = NVIDIA H100\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(megatron_gives_its_arguments_step_and_ranks),
        cmocka_unit_test(the_last_run_holds),
        cmocka_unit_test(bridge_prints_yaml_and_gigabytes),
        cmocka_unit_test(nemo_redraws_a_progress_bar),
        cmocka_unit_test(torchtitan_gives_tokens_a_second),
        cmocka_unit_test(deepspeed_gives_samples_a_second),
        cmocka_unit_test(vllm_gives_its_tightest_cache),
        cmocka_unit_test(sglang_gives_its_arguments),
        cmocka_unit_test(an_echoed_command_gives_its_options),
        cmocka_unit_test(the_global_rank_runs_out_of_memory),
        cmocka_unit_test(a_long_log_is_sampled_fairly),
        cmocka_unit_test(a_script_is_no_log),
        cmocka_unit_test(the_table_and_topology_are_read_together),
        cmocka_unit_test(a_query_is_read_in_each_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
