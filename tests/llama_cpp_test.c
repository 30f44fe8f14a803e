/* Planning for llama.cpp: its flags, and the CPU. tests/llama checks them against the real one. */
#include "support/support.h"

#define DENSE "example:llama3-8b --target llama.cpp --weights q4_k_m --gpu RTX3090 --output-len 100"

/* 8 blocks, of whose weights the experts are 3 * 16 * 1024 * 2048 elements. */
static const char *sparse(const char *more)
{
    const char *config = keep(text_format(
        "{\"model_type\": \"mixtral\", \"num_hidden_layers\": 8, \"hidden_size\": 1024, "
        "\"num_attention_heads\": 8, "
        "\"intermediate_size\": 2048, \"vocab_size\": 4096, \"num_local_experts\": 16%s}",
        more));
    return keep(
        text_format("%s --target llama.cpp --gpus 1 --output-len 100", scratch("c.json", config)));
}

static const double EXPERT_BYTES = 2 * 3 * 16 * 1024 * 2048, TABLE_BYTES = 2 * 4096 * 1024;

static void assert_flags(const char *options, const char *flags)
{
    assert_string_equal(run("%s --export llama.cpp", options).out,
                        keep(text_format("%s\n", flags)));
}

static void the_server_is_given_no_folder(void **state)
{
    sparse("");
    const char *config = scratch("config.json", slurp(scratch("c.json", NULL)));
    Run ran = run("%s --target llama.cpp --export command", config);
    assert_contains(ran.out, "llama-server -m \"$MODEL\" ");
    assert_contains(ran.err, "set MODEL to the model's GGUF file");
}

static void slots_are_blocks_and_the_output(void **state)
{
    assert_flags(DENSE " --gpus 3", "-ngl 33 -ts 11/11/11");
    assert_flags(DENSE " --split 21,12,1", "-ngl 33 -ts 20/12/1");
    assert_flags(DENSE " --split 4,30 --cpu-layers 5", "-ngl 28 -ts 0/28");
    assert_flags(DENSE " --gpus 1 --kv-precision q8_0", "-ngl 33 -ts 33 -ctk q8_0 -ctv q8_0 -fa 1");
    assert_flags(keep(text_format("%s --cpu-experts 3", sparse(""))), "-ngl 9 -ts 9 --n-cpu-moe 3");
    assert_refused(run(DENSE " --tp 2 --json"), 2, "use tp 1");
    assert_refused(run(DENSE " --kv-precision fp8 --json"), 2, "no fp8 cache");
    assert_refused(run("example:llama3-8b --export llama.cpp"), 2, "it has serve");
}

static void the_host_holds_what_the_gpu_does_not(void **state)
{
    const Json *all = run_json("%s", sparse("")),
               *some = run_json("%s --cpu-experts 3", sparse(""));
    double bytes = number_at(all, "model.parameter_bytes");
    assert_close(number_at(all, "prediction.host_bytes"), TABLE_BYTES);
    assert_close(number_at(all, "ranks.0.memory.weights"), bytes - TABLE_BYTES);
    assert_close(number_at(some, "ranks.0.memory.weights"), bytes - TABLE_BYTES - 3 * EXPERT_BYTES);
    assert_close(number_at(some, "ranks.0.cache_bytes"), 8 * 2304 * 2 * 1024 * 2);
    const Json *half = run_json("%s --cpu-layers 4", sparse(""));
    assert_close(number_at(half, "ranks.0.cache_bytes"), 4 * 2304 * 2 * 1024 * 2);
    assert_close(number_at(half, "prediction.host_bytes") +
                     number_at(half, "ranks.0.memory.weights"),
                 bytes + number_at(half, "ranks.0.cache_bytes"));
    const Json *tied = run_json("%s", sparse(", \"tie_word_embeddings\": true"));
    assert_close(number_at(tied, "ranks.0.memory.weights"), bytes - TABLE_BYTES);
    assert_contains(warnings_of(run_json("example:llama3-8b --schedule serve --cpu-layers 2")),
                    "only engine llama.cpp");
}

/* A token reads 2 of the 16 experts. */
static void the_cpu_reads_only_the_chosen_experts(void **state)
{
    const char *options = keep(text_format("%s --cpu-experts 8 --cpu-bandwidth", sparse("")));
    double more_ms = number_at(run_json("%s 10GB/s", options), "prediction.tpot_ms") -
                     number_at(run_json("%s 20GB/s", options), "prediction.tpot_ms");
    assert_near(more_ms, 1000 * 8 * EXPERT_BYTES * 2 / 16 / 20e9, 0.01);
}

static void the_remedy_is_the_least_offloading(void **state)
{
    const char *options = keep(text_format("%s --memory 1.3GB --headroom 0", sparse("")));
    const char *remedy =
        strstr(run("%s --report", options).out, "experts on the CPU (--cpu-experts ");
    assert_non_null(remedy);
    long blocks = strtol(remedy + strcspn(remedy, "0123456789"), NULL, 10);
    assert_int_equal(run("%s --cpu-experts %ld --json", options, blocks).status, 0);
    assert_int_equal(run("%s --cpu-experts %ld --json", options, blocks - 1).status, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_server_is_given_no_folder),
        cmocka_unit_test(slots_are_blocks_and_the_output),
        cmocka_unit_test(the_host_holds_what_the_gpu_does_not),
        cmocka_unit_test(the_cpu_reads_only_the_chosen_experts),
        cmocka_unit_test(the_remedy_is_the_least_offloading),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
