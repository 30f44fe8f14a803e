/* Sharding, narrow products, context and expert parallelism, engines, and the headroom. */
#include "support/support.h"

#define LLAMA "example:llama3-8b --gpu H100 --stages 1 --memory 900GB "
#define ONE_LAYER "name,forward_ms,backward_ms,output_bytes,parameter_bytes\na,10,20,0,400000000\n"

static const double PARAMETERS = 8030261248;

static const char *experts(void)
{
    return scratch(
        "experts.json",
        "{\"model_type\": \"mixtral\", \"num_hidden_layers\": 4, \"hidden_size\": 1024, "
        "\"num_attention_heads\": 8, \"num_key_value_heads\": 8, \"intermediate_size\": 2048, "
        "\"vocab_size\": 32000, \"num_local_experts\": 8, \"num_experts_per_tok\": 2}");
}

static double held(const Json *json, const char *use)
{
    return number_at(json, "ranks.0.memory.%s", use);
}

static double step_ms(const Json *json)
{
    return number_at(json, "prediction.step_ms");
}

static void each_level_of_zero_divides_one_more_kind(void **state)
{
    for (int zero = 0; zero <= 3; zero++) {
        const Json *json = run_json(LLAMA "--replicas 4 --cp 2 --zero %d", zero);
        assert_close(held(json, "optimizer"), 12 * PARAMETERS / (zero >= 1 ? 8 : 1));
        assert_close(held(json, "gradients"), 4 * PARAMETERS / (zero >= 2 ? 8 : 1));
        assert_close(held(json, "weights"), 2 * PARAMETERS / (zero >= 3 ? 8 : 1));
    }
    const Json *json = run_json(
        LLAMA
        "--replicas 16 --zero 3 --shard-group 4 --grad-precision bf16 --optimizer-precision bf16");
    assert_close(held(json, "weights"), 2 * PARAMETERS / 4);
    assert_close(held(json, "gradients"), 2 * PARAMETERS / 4);
    assert_close(held(json, "optimizer"), 8 * PARAMETERS / 4);
}

/* 400 MB among 4 at 10 GB/s: 30 ms to gather or to scatter. */
static void sharding_sends_for_each_micro_batch(void **state)
{
    const char *job = keep(text_format("%s --replicas 4 --bandwidth 10GB/s --microbatches 2",
                                       scratch("one.csv", ONE_LAYER)));
    const Json *json = run_json("%s --zero 3 --grad-overlap off", job);
    assert_close(number_at(json, "stages.0.collective_ms"), 3 * 30);
    assert_close(number_at(json, "stages.0.compute_ms"), 30 + 3 * 30);
    assert_close(number_at(json, "ranks.0.sync_ms"), 0);
    assert_string_equal(at(json, "prediction.limit")->string, "stage 0 fsdp communication");
    assert_close(number_at(run_json("%s --zero 3", job), "stages.0.compute_ms"), 3 * 30);

    json = run_json("%s --zero 2 --grad-overlap off", job);
    assert_close(number_at(json, "stages.0.collective_ms"), 30);
    assert_close(number_at(json, "ranks.0.sync_ms"), 30);

    json = run_json("%s --zero 3 --shard-group 2 --grad-overlap off", job);
    assert_close(number_at(json, "stages.0.collective_ms"), 3 * 20);
    assert_close(number_at(json, "ranks.0.sync_ms"), 20);

    assert_close(number_at(run_json("%s", job), "ranks.0.sync_ms"), 60);
    assert_close(number_at(run_json("%s --grad-overlap on", job), "ranks.0.sync_ms"), 60 - 20);
}

static void narrow_products_are_faster_and_copy_the_weights(void **state)
{
    static const char *const types[] = {"bf16", "mxfp8", "nvfp4"};
    const Json *runs[COUNT_OF(types)];
    for (int i = 0; i < COUNT_OF(types); i++) {
        runs[i] = run_json(LLAMA "--gpu GB300 --seq-len 8192 --matmul %s", types[i]);
        assert_close(number_at(runs[i], "layers.33.forward_ms"),
                     number_at(runs[0], "layers.33.forward_ms"));
        if (!i)
            continue;
        assert_true(step_ms(runs[i]) < step_ms(runs[i - 1]) &&
                    step_ms(runs[i]) > step_ms(runs[i - 1]) / 2);
        assert_true(held(runs[i], "weights") > held(runs[0], "weights"));
    }
}

static void context_parallelism_divides_the_sequence(void **state)
{
    const Json *whole = run_json(LLAMA "--seq-len 65536"),
               *json = run_json(LLAMA "--seq-len 65536 --cp 4");
    assert_close(number_at(json, "prediction.gpus"), 4);
    assert_close(held(json, "activations"), held(whole, "activations") / 4);
    assert_close(number_at(json, "model.forward_flops"), number_at(whole, "model.forward_flops"));
    assert_near(number_at(json, "stages.0.compute_ms"), number_at(whole, "stages.0.compute_ms") / 4,
                0.05);
    json = run_json(LLAMA "--seq-len 65536 --cp 4 --bandwidth 1GB/s");
    assert_string_equal(at(json, "prediction.limit")->string, "stage 0 cp communication");
}

static void experts_spread_over_ep_times_etp(void **state)
{
    double expert_bytes = 2 * 4 * 8 * 3 * 1024 * 2048.0;
    const char *job = keep(text_format("%s --stages 1 --tp 2", experts()));
    double halved = held(run_json("%s", job), "weights");
    assert_close(halved - held(run_json("%s --ep 4 --etp 1 --replicas 2", job), "weights"),
                 expert_bytes / 4);
    assert_close(halved, held(run_json("%s --ep 2 --etp 1", job), "weights"));
    assert_close(halved - held(run_json("%s --ep 4 --cp 2 --replicas 2", job), "weights"),
                 expert_bytes * 3 / 8);
}

static void what_cannot_run_names_the_rule_and_the_nearest(void **state)
{
    assert_refused(
        run("%s --stages 1 --tp 2 --ep 8 --etp 1 --replicas 3", experts()), 2,
        "ep 8 * etp 1 must divide tp 2 * cp 1 * replicas 3: replicas must be a multiple of 4");
    assert_refused(run(LLAMA "--zero 3 --replicas 7 --shard-group 4"), 2, "such as 8");
    assert_refused(run(LLAMA "--gpu A100-80 --matmul fp8"), 2, "it can run matmul bf16");
    assert_refused(run(LLAMA "--matmul nvfp4"), 2, "it can run matmul fp8");
    assert_refused(run(LLAMA "--cp 3 --target megatron"), 2, "such as 2052");
    assert_refused(run(LLAMA "--tokens many"), 2, "tokens");
    assert_refused(run("example:vgg19 --cp 2"), 2, "config.json");
    assert_refused(run("example:llama3-8b --layout 'Et*16|t*16mL' --mtp 2"), 2, "mtp is 2");
}

static void overlap_graphs_and_compilation_save_time(void **state)
{
    const Json *plain = run_json(LLAMA "--tp 8 --seq-len 16384"),
               *json = run_json(LLAMA "--tp 8 --seq-len 16384 --comm-overlap on");
    assert_true(number_at(json, "stages.0.collective_ms") <
                number_at(plain, "stages.0.collective_ms") / 2);
    assert_true(number_at(json, "stages.0.collective_ms") > 0);
    assert_true(step_ms(run_json(LLAMA "--tp 8 --seq-len 512 --cuda-graphs on")) <
                0.7 * step_ms(run_json(LLAMA "--tp 8 --seq-len 512")));
    assert_true(step_ms(run_json(LLAMA "--engine torchtitan --compile on")) <
                0.98 * step_ms(run_json(LLAMA "--engine torchtitan")));
}

static void lora_trains_only_its_adapters(void **state)
{
    double adapters = 32 * 16 * (4096 + 6144);
    const Json *full = run_json(LLAMA), *json = run_json(LLAMA "--lora-rank 16");
    assert_close(number_at(json, "model.trained_parameters"), adapters);
    assert_close(held(json, "weights"), 2 * (PARAMETERS + adapters));
    assert_close(held(json, "optimizer"), 12 * adapters);
    assert_close(number_at(json, "layers.0.backward_ms"), 0);
    assert_true(number_at(json, "layers.5.backward_ms") <
                0.75 * number_at(full, "layers.5.backward_ms"));
    assert_true(held(json, "activations") < held(full, "activations"));
    assert_close(
        number_at(run_json(LLAMA "--lora-rank 16 --lora-targets all"), "model.trained_parameters"),
        adapters + 32 * 16 * (2 * 4096 + (4096 + 2 * 14336) + (14336 + 4096)));
}

static void offloaded_blocks_keep_nothing_on_the_gpu(void **state)
{
    const Json *plain = run_json(LLAMA), *json = run_json(LLAMA "--offload-layers 8");
    double block_bytes = number_at(plain, "layers.1.saved_bytes");
    assert_close(number_at(json, "layers.8.saved_bytes"), 0);
    assert_close(number_at(json, "layers.9.saved_bytes"), block_bytes);
    assert_close(held(plain, "activations") - held(json, "activations"), 7 * block_bytes);
    assert_true(step_ms(json) > step_ms(plain));
}

static void mtp_is_a_part_of_the_head(void **state)
{
    const Json *plain = run_json(LLAMA),
               *json = run_json("example:llama3-8b --gpu H100 --layout 'Et*17|t*15mL'");
    assert_close(number_at(json, "settings.mtp"), 1);
    assert_int_equal(json_count(at(json, "layers")), 34);
    assert_string_equal(at(json, "layers.33.parts.1.name")->string, "mtp");
    assert_close(number_at(json, "layers.33.parts.1.parameter_bytes"),
                 number_at(plain, "layers.1.parameter_bytes") + 2 * (2 * 4096 * 4096 + 3 * 4096));
    assert_true(number_at(json, "layers.33.forward_ms") >
                1.9 * number_at(plain, "layers.33.forward_ms"));
    assert_contains(run("example:llama3-8b --layout 'Et*17|t*15mL' --export megatron").out,
                    "'Et*17|t*15mL'");
}

static void engines_differ_in_recomputation_and_loss(void **state)
{
    const Json *none = run_json(LLAMA "--engine torchtitan"),
               *json = run_json(LLAMA "--target torchtitan --recompute selective");
    assert_string_equal(at(json, "settings.engine")->string, "torchtitan");
    /* Its input, attention's result, and half of the products'. */
    assert_close(number_at(json, "layers.1.saved_bytes"),
                 2 * 2048 * (4096 + 4096 + (6144 + 4096 + 2 * 14336 + 4096) / 2.0));
    assert_true(step_ms(json) > 1.1 * step_ms(none));
    json = run_json(LLAMA "--engine torchtitan --loss-chunks 8");
    assert_true(held(none, "total") - held(json, "total") > 2 * 4.0 * 2048 * 128256);
}

static void a_reserve_that_is_given_is_exact(void **state)
{
    const Json *usual = run_json(LLAMA), *none = run_json(LLAMA "--reserve 0");
    assert_close(held(run_json(LLAMA "--reserve 3GB"), "total"), held(none, "total") + 3e9);
    assert_close(held(usual, "total") - held(none, "total"), number_at(usual, "settings.reserve"));
    assert_true(number_at(run_json(LLAMA "--seq-len 32768"), "settings.reserve") >
                number_at(usual, "settings.reserve") + 1e9);
}

static void the_optimizer_leaves_the_headroom(void **state)
{
    const char *job = "example:llama3-8b --stages 4 --gpus 4";
    const Json *free_hand = run_json("%s --optimize --memory 900GB", job);
    double most = 0;
    for (int r = 0; r < 4; r++)
        most = fmax(most, number_at(free_hand, "ranks.%d.memory.total", r));
    job = keep(text_format("%s --memory %.0fB", job, 1.02 * most));
    const Json *json = run_json("%s --optimize", job);
    assert_true(step_ms(json) > step_ms(free_hand));
    for (int r = 0; r < 4; r++)
        assert_true(number_at(json, "ranks.%d.memory.total", r) <= 0.95 * 1.02 * most);
    assert_close(step_ms(run_json("%s --optimize --headroom 0", job)), step_ms(free_hand));
    Run tight = run("%s --split %s", job, at(free_hand, "settings.split")->string);
    assert_int_equal(tight.status, 0);
    assert_contains(tight.out, "tight");
}

static void a_tight_plan_gives_way_only_to_a_given_headroom(void **state)
{
    const char *job = "example:llama3-8b --stages 4 --gpus 4 --tp 1 --recompute none "
                      "--schedule 1f1b --time-limit 60";
    const Json *best = run_json("%s --optimize --memory 900GB", job);
    job = keep(text_format("%s --memory %.0fB --split %s", job,
                           1.02 * number_at(best, "ranks.0.memory.total"),
                           at(best, "settings.split")->string));
    const Json *start = run_json("%s", job), *roomy = run_json("%s --optimize --headroom 5", job);
    assert_true(json_flag(at(start, "prediction"), "tight", false));
    assert_close(step_ms(run_json("%s --optimize", job)), step_ms(start));
    assert_contains(run("%s --optimize", job).out, "kept, as using the headroom gains +");
    assert_true(step_ms(roomy) > step_ms(start));
    assert_false(json_flag(at(roomy, "prediction"), "tight", true));

    job = keep(text_format("%s --microbatch-size 1 --global-batch 16", job));
    assert_close(step_ms(run_json("%s --search", job)), step_ms(start));
    assert_close(step_ms(run_json("%s --search --headroom 5", job)), step_ms(roomy));
}

static void the_search_shards_and_divides_long_sequences(void **state)
{
    const Json *json = run_json("example:llama3-8b --gpu H100 --gpus 16 --tp 1 --stages 1 "
                                "--seq-len 131072 --global-batch 4 --search --time-limit 20");
    assert_true(number_at(json, "settings.cp") >= 4 && number_at(json, "settings.zero") >= 1);
    assert_true(held(json, "total") <= 0.95 * held(json, "capacity"));
}

static void the_search_is_no_worse_than_the_optimizer(void **state)
{
    const char *job = "example:llama3-8b --gpus 8 --stages 2 --schedule 1f1b --tp 1 --seq-len 512 "
                      "--bandwidth 10GB/s --global-batch 8 --time-limit 20";
    assert_true(step_ms(run_json("%s --search", job)) <= step_ms(run_json("%s --optimize", job)));
}

static void an_nvlink_domain_is_as_fast_as_a_node(void **state)
{
    const char *job = "example:llama3-70b --gpu GB200 --stages 1 --tp 16";
    double rack_ms = number_at(run_json("%s", job), "stages.0.collective_ms");
    assert_true(rack_ms <=
                number_at(run_json("%s --gpus-per-node 16", job), "stages.0.collective_ms"));
    assert_close(number_at(run_json("%s --inter-bandwidth 1GB/s", job), "stages.0.collective_ms"),
                 rack_ms);
    assert_true(number_at(run_json("%s --tp 64 --replicas 2 --inter-bandwidth 1GB/s", job),
                          "ranks.0.sync_ms") > 1000);
    assert_true(number_at(run_json("%s --nvlink-domain 4", job), "stages.0.collective_ms") >
                1.3 * rack_ms);
}

static void tokens_give_days_and_cost(void **state)
{
    const Json *json = run_json(LLAMA "--replicas 8 --tokens 1.5T --price 2.5");
    double hours = 1.5e12 / number_at(json, "prediction.tokens_per_s") / 3600;
    assert_close(number_at(json, "prediction.days"), hours / 24);
    assert_close(number_at(json, "prediction.cost"), hours * 8 * 2.5);
    assert_true(isnan(number_at(run_json(LLAMA "--tokens 300B"), "prediction.cost")));
}

static void a_prediction_says_how_far_to_trust_it(void **state)
{
    const Json *json = run_json(LLAMA);
    assert_true(number_at(json, "prediction.time_error.runs") >= 5);
    assert_true(number_at(json, "prediction.time_error.low") <
                number_at(json, "prediction.time_error.high"));
    assert_contains(run(LLAMA "--gpu RTX4090").out, "other GPUs");
    assert_true(
        isnan(number_at(run_json("%s --engine nanotron", experts()), "prediction.time_error")));
    assert_contains(run(LLAMA "--schedule serve").out, "No measured runs");
}

static void exports_carry_the_new_settings(void **state)
{
    static const char *const flags[] = {"--context-parallel-size 2",
                                        "--fp8-format hybrid",
                                        "--grad-reduce-in-bf16",
                                        "--tp-comm-overlap",
                                        "--overlap-grad-reduce",
                                        "--data-parallel-sharding-strategy optim_grads_params",
                                        "--num-distributed-optimizer-instances 2"};
    const char *job = LLAMA "--tp 2 --cp 2 --replicas 4 --zero 3 --shard-group 4 --matmul fp8 "
                            "--grad-precision bf16 --comm-overlap on --compile on";
    Run result = run("%s --export megatron", job);
    for (int i = 0; i < COUNT_OF(flags); i++)
        assert_contains(result.out, flags[i]);
    assert_contains(result.err, "does not carry compile");
    assert_contains(run(LLAMA "--replicas 2 --zero 1 --export torchtitan").err,
                    "cannot be told zero 1, so the export means zero 3");
    result = run("%s --export torchtitan", job);
    assert_contains(
        result.out,
        "data_parallel_replicate_degree = 2\nconfig.parallelism.data_parallel_shard_degree = 2\n");
    assert_contains(
        result.out,
        "config.parallelism.context_parallel_degree = 2\nconfig.compile.enable = True\n");
    assert_contains(result.err, "matmul");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_level_of_zero_divides_one_more_kind),
        cmocka_unit_test(sharding_sends_for_each_micro_batch),
        cmocka_unit_test(narrow_products_are_faster_and_copy_the_weights),
        cmocka_unit_test(context_parallelism_divides_the_sequence),
        cmocka_unit_test(experts_spread_over_ep_times_etp),
        cmocka_unit_test(what_cannot_run_names_the_rule_and_the_nearest),
        cmocka_unit_test(overlap_graphs_and_compilation_save_time),
        cmocka_unit_test(lora_trains_only_its_adapters),
        cmocka_unit_test(offloaded_blocks_keep_nothing_on_the_gpu),
        cmocka_unit_test(mtp_is_a_part_of_the_head),
        cmocka_unit_test(engines_differ_in_recomputation_and_loss),
        cmocka_unit_test(a_reserve_that_is_given_is_exact),
        cmocka_unit_test(the_optimizer_leaves_the_headroom),
        cmocka_unit_test(a_tight_plan_gives_way_only_to_a_given_headroom),
        cmocka_unit_test(the_search_shards_and_divides_long_sequences),
        cmocka_unit_test(the_search_is_no_worse_than_the_optimizer),
        cmocka_unit_test(an_nvlink_domain_is_as_fast_as_a_node),
        cmocka_unit_test(tokens_give_days_and_cost),
        cmocka_unit_test(a_prediction_says_how_far_to_trust_it),
        cmocka_unit_test(exports_carry_the_new_settings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
