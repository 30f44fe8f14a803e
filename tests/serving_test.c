/* Decoding: cases that can be worked out by hand, properties of random plans, the searches, and the
 * launch line. */
#include "support/support.h"

#include <sys/stat.h>

#define LLAMA "example:llama3-8b --gpu H100 --seq-len 1000 --output-len 200 "
#define ONE_GPU LLAMA "--stages 1 "

/* Of Llama-3-8B: keys and values of 8 heads of 128, in 32 blocks. */
enum { TOKEN_BYTES = 2 * 8 * 128 * 32 * 2, REQUEST_TOKENS = 1200 };

static const char *mixture(void)
{
    return scratch(
        "mixture.json",
        "{\"model_type\": \"qwen3_moe\", \"hidden_size\": 2048, \"num_hidden_layers\": 4,"
        "\"num_attention_heads\": 32, \"num_key_value_heads\": 4, \"head_dim\": 128,"
        "\"intermediate_size\": 6144, \"moe_intermediate_size\": 4096, \"num_experts\": 64,"
        "\"num_experts_per_tok\": 4, \"vocab_size\": 1024}");
}

static double predicted(const Json *json, const char *field)
{
    return number_at(json, "prediction.%s", field);
}

static double tpot_ms(const char *flags)
{
    return predicted(run_json("%s", flags), "tpot_ms");
}

static void without_an_answer_nothing_decodes(void **state)
{
    const Json *json = run_json("example:llama3-8b --schedule serve --concurrency 4");
    assert_true(isnan(predicted(json, "tpot_ms")) && isnan(predicted(json, "ttft_ms")));
    assert_true(predicted(json, "step_ms") > 0 && predicted(json, "kv_tokens") > 0);
    assert_contains(warnings_of(json), "concurrency has no effect");
    assert_refused(run("example:llama3-8b --schedule serve --objective latency"), 2, "output-len");
    assert_contains(warnings_of(run_json(LLAMA "--engine megatron")), "vllm stands in");
}

/* All but the embedding is read once, at no more than the memory's rate. */
static void one_request_waits_for_the_weights(void **state)
{
    double least_ms = 1000 * (8030261248.0 - 128256 * 4096) * 2 / 3350e9;
    double ms = tpot_ms(ONE_GPU);
    assert_true(ms > least_ms && ms < 2 * least_ms);
    assert_true(tpot_ms(ONE_GPU "--weights fp8") < 0.7 * ms);
    assert_close(tpot_ms(ONE_GPU "--time-factor 2"), 2 * ms);
}

static void eight_stages_decode_little_faster_than_one(void **state)
{
    const char *field = "output_tokens_per_s";
    double alone =
        predicted(run_json(LLAMA "--stages 8"), field) / predicted(run_json(ONE_GPU), field);
    assert_true(alone > 0.8 && alone < 1);
    double loaded = predicted(run_json(LLAMA "--stages 8 --concurrency 8"), field) /
                    predicted(run_json(ONE_GPU "--concurrency 8"), field);
    assert_true(loaded > 0.85 && loaded < 1.25);
}

/* A flat link adds exactly one token's hidden state for each cut. */
static void a_token_crosses_every_cut(void **state)
{
    assert_close(tpot_ms(LLAMA "--stages 4 --bandwidth 1MB/s") - tpot_ms(ONE_GPU),
                 3 * 4096 * 2 / 1e3);
}

static void each_engine_has_its_sense_of_the_fraction(void **state)
{
    static const char *const engines[] = {"vllm", "trtllm", "sglang"};
    for (int e = 0; e < COUNT_OF(engines); e++) {
        const Json *json = run_json(
            ONE_GPU "--memory 40GB --reserve 1GB --memory-fraction 0.75 --engine %s", engines[e]);
        double weights = number_at(json, "ranks.0.memory.weights");
        double rest =
            number_at(json, "ranks.0.memory.total") - (double)REQUEST_TOKENS * TOKEN_BYTES;
        double room[] = {30e9 - rest, 0.75 * (40e9 - rest), 0.75 * 39e9 - weights};
        assert_close(predicted(json, "kv_tokens"), floor(room[e] / TOKEN_BYTES));
    }
    assert_near(predicted(run_json(ONE_GPU "--kv-precision fp8"), "kv_tokens"),
                2 * predicted(run_json(ONE_GPU), "kv_tokens"), 1e-5);
}

static void a_plan_fits_if_one_request_does(void **state)
{
    double tokens = predicted(run_json(ONE_GPU), "kv_tokens");
    const char *flags = "example:llama3-8b --gpu H100 --stages 1 --concurrency 9 --seq-len 1000";
    assert_int_equal(run("%s --output-len %.0f --json", flags, tokens - 1000).status, 0);
    Run over = run("%s --output-len %.0f --json", flags, tokens - 999);
    assert_int_equal(over.status, 3);
    assert_contains(over.err, "memory-fraction 0.92 leaves unused");
    assert_contains(over.err, "--memory-fraction 0.97");
}

static void requests_beyond_the_cache_wait(void **state)
{
    const Json *full = run_json(ONE_GPU "--memory 24GB --concurrency 500");
    double running = floor(predicted(full, "kv_tokens") / REQUEST_TOKENS);
    assert_close(predicted(full, "running_requests"), running);
    assert_close(number_at(full, "ranks.0.cache_bytes"), running * REQUEST_TOKENS * TOKEN_BYTES);
    const Json *fuller = run_json(ONE_GPU "--memory 24GB --concurrency 1000");
    assert_close(predicted(fuller, "output_tokens_per_s"), predicted(full, "output_tokens_per_s"));
    assert_close(predicted(fuller, "tpot_ms"), predicted(full, "tpot_ms"));
    assert_true(predicted(fuller, "ttft_ms") > 2 * predicted(full, "ttft_ms"));
    assert_close(
        predicted(run_json(ONE_GPU "--concurrency 50 --max-requests 7"), "running_requests"), 7);
}

static void chunks_of_a_prompt_fill_a_pipeline(void **state)
{
    const char *flags = "example:llama3-8b --gpu H100 --stages 4 --seq-len 32768 --output-len 2";
    double whole_ms = predicted(run_json("%s --prefill-chunk 32768", flags), "ttft_ms");
    double chunked_ms = predicted(run_json("%s --prefill-chunk 4096", flags), "ttft_ms");
    assert_near(chunked_ms, whole_ms * (8 + 3) / 8 / 4, 0.1);
}

/* A token reads 4 of 64 experts, 16 tokens 1 - (15/16)^16 of them, and thousands all. */
static void only_chosen_experts_are_read(void **state)
{
    const char *flags =
        keep(text_format("%s --gpu H100 --stages 1 --seq-len 1 --output-len 8", mixture()));
    double ms[3];
    for (int i = 0; i < COUNT_OF(ms); i++)
        ms[i] = number_at(run_json("%s --concurrency %d", flags, 1 << 4 * i), "stages.0.decode_ms");
    assert_near((ms[1] - ms[0]) / (ms[2] - ms[0]),
                (1 - pow(15.0 / 16, 16) - 1.0 / 16) / (15.0 / 16), 0.06);
}

static void replicas_that_share_experts_keep_their_own_caches(void **state)
{
    const char *flags =
        keep(text_format("%s --gpu H100 --stages 1 --output-len 800 --concurrency 64", mixture()));
    const Json *divided = run_json("%s --tp 8 --ep 8 --etp 1", flags),
               *apart = run_json("%s --replicas 8 --ep 8", flags);
    /* Eight GPUs hold two copies of the four key-value heads. */
    assert_close(number_at(divided, "ranks.0.cache_bytes"),
                 2 * number_at(apart, "ranks.0.cache_bytes"));
    assert_near(number_at(divided, "ranks.0.memory.weights"),
                number_at(apart, "ranks.0.memory.weights"), 0.2);
}

static const char *random_job(uint64_t *seed)
{
    static const char *const engines[] = {"vllm", "sglang", "trtllm", "llama.cpp"};
    static const char *const gpus[] = {"H100", "L40S", "RTX4090", "B200"};
    const char *model = random_between(seed, 0, 1) ? "example:llama3-8b" : mixture();
    const char *engine = engines[random_between(seed, 0, 3)],
               *gpu = gpus[random_between(seed, 0, 3)];
    int stages = random_between(seed, 1, 4), tp = 1 << random_between(seed, 0, 1);
    int replicas = random_between(seed, 1, 3), prompt = 1 << random_between(seed, 0, 13);
    int answer = 1 << random_between(seed, 0, 11), chunk = 1 << random_between(seed, 5, 13);
    return keep(text_format("%s --engine %s --gpu %s --stages %d --tp %d --replicas %d --seq-len "
                            "%d --output-len %d --prefill-chunk %d",
                            model, engine, gpu, stages, tp, replicas, prompt, answer, chunk));
}

static void random_plans_keep_the_laws(void **state)
{
    uint64_t seed = 13;
    for (int i = 0; i < 40; i++) {
        const char *job = random_job(&seed);
        int concurrency = random_between(&seed, 1, 1 << random_between(&seed, 0, 11));
        const Json *json = run_json("%s --concurrency %d", job, concurrency);
        double answer = number_at(json, "settings.output_len");
        double request_ms = predicted(json, "ttft_ms") + (answer - 1) * predicted(json, "tpot_ms");
        assert_true(predicted(json, "tpot_ms") > 0 && predicted(json, "ttft_ms") > 0);
        assert_close(predicted(json, "output_tokens_per_s"),
                     1000 * concurrency * answer / request_ms);
        for (int r = 0; r < json_count(at(json, "ranks")); r++) {
            assert_true(number_at(json, "ranks.%d.memory.total", r) <=
                        number_at(json, "ranks.%d.memory.capacity", r));
            if (concurrency >= number_at(json, "settings.replicas") &&
                number_at(json, "ranks.%d.busy_ms", r) > 1.000001 * predicted(json, "period_ms"))
                fail_test("a rank is busier than it can be: %s --concurrency %d", job, concurrency);
        }
        const Json *more = run_json("%s --concurrency %d", job, 2 * concurrency);
        if (predicted(more, "period_ms") * 2 < 0.999 * predicted(json, "period_ms"))
            fail_test("more requests are each quicker: %s --concurrency %d", job, concurrency);
    }
}

static void the_optimizer_finds_the_best_cut(void **state)
{
    static const char *const cases[][2] = {
        {"--gpu RTX4090,RTX3080Ti --objective latency", "tpot_ms"},
        {"--gpu RTX4090,L4 --concurrency 300", "period_ms"},
        {"--gpu RTX4080 --concurrency 24", "period_ms"}};
    for (int c = 0; c < COUNT_OF(cases); c++) {
        const char *job =
            keep(text_format("example:llama3-8b --output-len 99 --headroom 0 %s", cases[c][0]));
        double least = INFINITY;
        for (int first = 1; first < 34; first++) {
            Run split = run("%s --split %d,%d --json", job, first, 34 - first);
            Json *json = json_parse("", split.out, split.out, NULL, NULL);
            least = split.status ? least : fmin(least, predicted(json, cases[c][1]));
            json_free(json);
        }
        const Json *best = run_json("%s --stages 2 -c balance", job);
        assert_close(predicted(best, cases[c][1]), least);
        assert_true(json_flag(at(best, "optimizer"), "proven", false));
    }
}

static void the_search_keeps_within_max_tpot(void **state)
{
    const Json *free = run_json(LLAMA "--gpus 8 --concurrency 8 --search --time-limit 60");
    const Json *loose = run_json(LLAMA "--gpus 8 --max-tpot 30 --search --time-limit 60"),
               *strict = run_json(LLAMA "--gpus 8 --max-tpot 5 --search --time-limit 60");
    assert_true(predicted(loose, "tpot_ms") <= 30 && predicted(strict, "tpot_ms") <= 5);
    assert_true(number_at(loose, "settings.tp") < number_at(strict, "settings.tp"));
    assert_true(predicted(loose, "output_tokens_per_s") > predicted(strict, "output_tokens_per_s"));
    for (int tp = 1; tp <= 8; tp *= 2)
        assert_true(predicted(free, "period_ms") <=
                    predicted(run_json(ONE_GPU "--concurrency 8 --tp %d --replicas %d", tp, 8 / tp),
                              "period_ms"));
    assert_close(
        predicted(run_json("example:llama3-8b %s", at(strict, "arguments")->string), "tpot_ms"),
        predicted(strict, "tpot_ms"));
    assert_contains(warnings_of(run_json(LLAMA "--gpus 2 --max-tpot 0.1 --search --time-limit 60")),
                    "more than max-tpot");
}

static void each_plan_of_the_frontier_trades_one_for_the_other(void **state)
{
    double user = INFINITY, gpu = 0;
    for (int row = 1; row <= 8; row++) {
        const Json *json =
            run_json(LLAMA "--gpus 4 --time-limit 60 -c frontier -c 'adopt %d'", row);
        double each = predicted(json, "output_tokens_per_s") / predicted(json, "gpus");
        assert_true(1000 / predicted(json, "tpot_ms") < user && each > gpu);
        user = 1000 / predicted(json, "tpot_ms");
        gpu = each;
    }
    assert_refused(run("example:llama3-8b -c frontier"), 2, "output-len");
}

static void the_command_starts_what_is_predicted(void **state)
{
    assert_string_equal(
        run(LLAMA
            "--split 18,16 --tp 2 --replicas 2 --kv-precision fp8 --weights fp8 --export command")
            .out,
        "VLLM_PP_LAYER_PARTITION=17,15 vllm serve \"$MODEL\" --tensor-parallel-size 2 "
        "--pipeline-parallel-size 2 "
        "--data-parallel-size 2 --max-model-len 1200 --gpu-memory-utilization 0.92 "
        "--max-num-batched-tokens 8192 "
        "--max-num-seqs 1024 --quantization fp8 --kv-cache-dtype fp8\n");
    const char *sharing =
        keep(text_format("%s --gpu H100 --stages 1 --output-len 9 --export command", mixture()));
    assert_contains(run("%s --target sglang --tp 2 --replicas 4 --ep 8 --etp 1", sharing).out,
                    "--tp-size 8 --pp-size 1 --dp-size 4 --enable-dp-attention --ep-size 8 ");
    assert_contains(run("%s --replicas 16 --ep 16", sharing).out,
                    "--data-parallel-size 16 --enable-expert-parallel");
    assert_contains(run("%s --replicas 16 --ep 16", sharing).out, "--nnodes 2 --node-rank");
    assert_contains(run("%s --replicas 2 --tp 2", sharing).out,
                    "--port 8000 &\nCUDA_VISIBLE_DEVICES=2,3 vllm");
    assert_refused(run("%s --replicas 2 --tp 2 --ep 2", sharing), 2, "use etp 1 with ep 4");
    assert_refused(run(ONE_GPU "--kv-precision q4_0 --export command"), 2, "not in q4_0");
    assert_refused(run(ONE_GPU "--engine trtllm --export command"), 2, "one of the targets");
    assert_contains(
        run("example:llama3-8b --memory 20GB --stages 1 --target vllm --export vllm").err,
        "--max-model-len");
}

static void a_hostile_folder_stays_one_word(void **state)
{
    static const char *const names[][2] = {
        {"a'; touch x; '$(b)", "/a'\\''; touch x; '\\''$(b)' --tensor"},
        {"a\033[2J", "serve \"$MODEL\" --tensor"}};
    for (int i = 0; i < COUNT_OF(names); i++) {
        const char *folder = scratch(names[i][0], NULL);
        assert_int_equal(mkdir(folder, 0700), 0);
        setenv("HOSTILE",
               scratch(keep(text_format("%s/config.json", names[i][0])), slurp(mixture())), 1);
        assert_contains(run("\"$HOSTILE\" --target vllm --stages 1 --export command").out,
                        names[i][1]);
    }
}

static void sglang_does_not_pipeline_gemma_2(void **state)
{
    const char *gemma = scratch(
        "gemma.json", "{\"model_type\": \"gemma2\", \"hidden_size\": 512, \"num_hidden_layers\": 4,"
                      "\"num_attention_heads\": 8, \"num_key_value_heads\": 4}");
    assert_refused(run("%s --stages 2 --export sglang", gemma), 2, "cannot pipeline");
    assert_int_equal(run("%s --stages 1 --target sglang --export command", gemma).status, 0);
    assert_int_equal(run("%s --stages 2 --target vllm --export command", gemma).status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_an_answer_nothing_decodes),
        cmocka_unit_test(one_request_waits_for_the_weights),
        cmocka_unit_test(eight_stages_decode_little_faster_than_one),
        cmocka_unit_test(a_token_crosses_every_cut),
        cmocka_unit_test(each_engine_has_its_sense_of_the_fraction),
        cmocka_unit_test(a_plan_fits_if_one_request_does),
        cmocka_unit_test(requests_beyond_the_cache_wait),
        cmocka_unit_test(chunks_of_a_prompt_fill_a_pipeline),
        cmocka_unit_test(only_chosen_experts_are_read),
        cmocka_unit_test(replicas_that_share_experts_keep_their_own_caches),
        cmocka_unit_test(random_plans_keep_the_laws),
        cmocka_unit_test(the_optimizer_finds_the_best_cut),
        cmocka_unit_test(the_search_keeps_within_max_tpot),
        cmocka_unit_test(each_plan_of_the_frontier_trades_one_for_the_other),
        cmocka_unit_test(the_command_starts_what_is_predicted),
        cmocka_unit_test(a_hostile_folder_stays_one_word),
        cmocka_unit_test(sglang_does_not_pipeline_gemma_2),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
