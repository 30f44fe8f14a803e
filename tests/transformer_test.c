/* The time and memory of transformers. */
#include "support/support.h"

#include "predict/predict.h"
#include "read/read.h"

static const char gpt[] = "{\"model_type\": \"gpt2\", \"n_layer\": 8, \"n_embd\": 4096, "
                          "\"n_head\": 32, \"n_positions\": 2048, \"vocab_size\": 51200}";
static const char mixtral[] =
    "{\"model_type\": \"mixtral\", \"num_hidden_layers\": 4, \"hidden_size\": 4096, "
    "\"num_attention_heads\": 32}";
static const double s = 2048, h = 4096, heads = 32, words = 51200;

static const Json *plan(const char *config, const char *arguments)
{
    return run_json("%s %s", scratch("config.json", config), arguments);
}

static double block(const char *config, const char *field, const char *arguments)
{
    return number_at(plan(config, arguments), "layers.1.%s", field);
}

static void flops_are_those_of_the_products(void **state)
{
    const Json *json = plan(gpt, "--microbatch-size 3 --tp 4");
    assert_close(number_at(json, "model.forward_flops"),
                 3 * (8 * (24 * s * h * h + 4 * s * s * h) + 2 * s * h * words));
    assert_close(number_at(json, "stages.0.send_bytes"), 0);
    assert_close(number_at(json, "layers.1.output_bytes"), 3 * s * h * 2);
}

/* Table 2 of Korthikanti et al., "Reducing Activation Recomputation in Large Transformer Models".
 */
static void a_block_saves_the_published_bytes(void **state)
{
    double scores = 5 * heads * s / h;
    const struct {
        const char *arguments;
        double times_sh;
    } cases[] = {
        {"--attention eager", 34 + scores},
        {"--attention eager --tp 4 --sequence-parallel off", 10 + (24 + scores) / 4},
        {"--attention eager --tp 4", (34 + scores) / 4},
        {"--attention eager --tp 4 --recompute selective", 34.0 / 4},
        {"--attention flash", 34},
        {"--recompute full", 2},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_close(block(gpt, "saved_bytes", cases[i].arguments), cases[i].times_sh * s * h);
}

static void full_recomputation_repeats_each_block(void **state)
{
    const Json *plain = plan(gpt, "--stages 2"), *full = plan(gpt, "--stages 2 --recompute full");
    assert_close(number_at(full, "layers.1.backward_ms"),
                 number_at(plain, "layers.1.backward_ms") +
                     number_at(plain, "layers.1.forward_ms"));
    double kept_bytes = 4 * 2 * s * h + s * h; /* four inputs, and the embedding's dropout mask */
    assert_close(number_at(full, "ranks.0.memory.activations"), 2 * kept_bytes + 34 * s * h);
}

static void mixed_precision_and_zero(void **state)
{
    const double parameters = 8030261248;
    const Json *json = run_json("example:llama3-8b --stages 1 --replicas 4");
    assert_close(number_at(json, "ranks.0.memory.weights"), 2 * parameters);
    assert_close(number_at(json, "ranks.0.memory.gradients"), 4 * parameters);
    assert_close(number_at(json, "ranks.0.memory.optimizer"), 12 * parameters);
    json = run_json("example:llama3-8b --stages 1 --replicas 4 --zero 1 --precision fp16");
    assert_close(number_at(json, "ranks.0.memory.gradients"), 2 * parameters);
    assert_close(number_at(json, "ranks.0.memory.optimizer"), 3 * parameters);
    json = run_json("example:llama3-8b --stages 1 --tp 8 --precision fp32");
    assert_near(number_at(json, "ranks.0.memory.weights"), 4 * parameters / 8, 1e-3);
    assert_near(number_at(json, "ranks.0.memory.optimizer"), 8 * parameters / 8, 1e-3);
}

static void a_tied_embedding_counts_once_on_each_rank(void **state)
{
    const Json *one = plan(gpt, "--stages 1"), *two = plan(gpt, "--stages 2 --bandwidth 1GB/s");
    const Json *v = plan(gpt, "--stages 2 --schedule zbv");
    double bytes = number_at(one, "model.parameter_bytes");
    assert_close(number_at(one, "ranks.0.memory.weights"), bytes);
    assert_close(number_at(two, "ranks.0.memory.weights") +
                     number_at(two, "ranks.1.memory.weights"),
                 bytes + 2 * words * h);
    assert_close(number_at(two, "ranks.0.sync_ms"), 4 * words * h / 1e6);
    assert_close(number_at(v, "ranks.0.memory.weights") + number_at(v, "ranks.1.memory.weights"),
                 bytes);
}

static void the_head_keeps_its_logits(void **state)
{
    assert_close(number_at(plan(gpt, "--tp 2"), "layers.9.saved_bytes"),
                 (4 * s * words + 4 * s * h) / 2);
}

static void collectives_take_their_ring_time(void **state)
{
    /* So slow that the host's time vanishes beside it. */
    double extra_ms = block(gpt, "forward_ms", "--tp 4 --bandwidth 0.1GB/s") -
                      block(gpt, "forward_ms", "--tp 4 --bandwidth 0.2GB/s");
    assert_near(extra_ms, 2 * (2 * 0.75) * (2 * s * h) / 0.2e6, 1e-6);
    extra_ms = block(mixtral, "forward_ms", "--ep 4 --bandwidth 0.1GB/s") -
               block(mixtral, "forward_ms", "--ep 4 --bandwidth 0.2GB/s");
    assert_near(extra_ms, 2 * 0.75 * (2 * 2 * s * h) / 0.2e6, 1e-6);
    assert_true(block(gpt, "forward_ms", "--tp 8 --gpus-per-node 4 --inter-bandwidth 10GB/s") >
                2 * block(gpt, "forward_ms", "--tp 8"));
}

static void experts_are_shared_out(void **state)
{
    double expert_bytes = 4 * 8 * 3 * h * 14336 * 2;
    const Json *all = plan(mixtral, "--stages 1 --replicas 8 --zero 1");
    const Json *some = plan(mixtral, "--stages 1 --replicas 8 --zero 1 --ep 4");
    assert_close(number_at(all, "ranks.0.memory.weights") -
                     number_at(some, "ranks.0.memory.weights"),
                 0.75 * expert_bytes);
    assert_close(number_at(some, "ranks.0.memory.optimizer"),
                 number_at(all, "ranks.0.memory.optimizer"));
    assert_close(number_at(some, "model.forward_flops"), number_at(all, "model.forward_flops"));
}

static void a_window_bounds_attention_and_the_cache(void **state)
{
    const char *windowed = keep(text_format("{\"sliding_window\": 4096, %s", mixtral + 1));
    assert_close(block(windowed, "forward_ms", ""), block(mixtral, "forward_ms", ""));
    assert_true(block(windowed, "forward_ms", "--seq-len 65536") <
                0.7 * block(mixtral, "forward_ms", "--seq-len 65536"));
    const char *serve = "--schedule serve --seq-len 16384";
    assert_near(number_at(plan(windowed, serve), "prediction.kv_tokens"),
                4 * number_at(plan(mixtral, serve), "prediction.kv_tokens"), 1e-6);
}

static void impossible_settings_say_what_would_work(void **state)
{
    assert_refused(run("example:llama3-8b --tp 3"), 2,
                   "32 attention heads; tp can be 1, 2, 4, 8, 16, 32");
    assert_refused(run("example:llama3-8b --ep 2"), 2, "this one is dense");
    assert_refused(run("example:llama3-8b --tp 8 --gpus 4"), 2, "needs 8 GPUs");
    assert_refused(run("%s --ep 3", scratch("config.json", mixtral)), 2, "ep can be 1, 2, 4, 8");
    assert_contains(warnings_of(run_json("example:llama3-8b --tp 16")), "2 GPUs hold copies");
}

static void uncalibrated_gpus_are_named(void **state)
{
    assert_contains(warnings_of(plan(gpt, "--gpu L4")), "L4 has no calibration");
    assert_contains(warnings_of(plan(gpt, "--gpu A100-40")), "A100-40 has no calibration");
    assert_string_equal(warnings_of(plan(gpt, "--gpu B200")), "");
}

static void serving_leaves_the_rest_to_the_cache(void **state)
{
    const Json *json = run_json("example:llama3-8b --schedule serve --split 9,25");
    double free_bytes = 0.92 * number_at(json, "ranks.1.memory.capacity") -
                        number_at(json, "ranks.1.memory.total") +
                        number_at(json, "ranks.1.cache_bytes");
    assert_close(number_at(json, "prediction.kv_tokens"),
                 floor(free_bytes / (24 * 2 * 8 * 128 * 2)));
    assert_close(number_at(json, "ranks.1.memory.gradients") +
                     number_at(json, "ranks.1.memory.optimizer"),
                 0);
    assert_true(isnan(number_at(json, "layers.1.backward_ms")));
}

static void serving_gathers_no_weights(void **state)
{
    const char *flags = "example:llama3-8b --schedule serve --stages 2 --replicas 2";
    const Json *sharded = run_json("%s --zero 1", flags);
    assert_close(number_at(sharded, "ranks.0.sync_ms"), 0);
    assert_close(number_at(sharded, "prediction.step_ms"),
                 number_at(run_json("%s", flags), "prediction.step_ms"));
}

/* The capacity of Llama-3-70B on 8 ranks, with this many blocks on the first and the last and the
 * rest spread evenly, which is best for ranks that hold nothing else. */
static double capacity_with(Predictor *predictor, int first, int last)
{
    int sizes[8] = {first + 1, [7] = last + 1};
    for (int i = 0; i < 80 - first - last; i++)
        sizes[1 + i % 6]++;
    Plan cuts = plan_new(82);
    plan_set_sizes(&cuts, sizes, 8);
    Prediction prediction = {0};
    assert_true(predict(predictor, &cuts, &prediction, NULL));
    double tokens = prediction.kv_tokens;
    prediction_free(&prediction);
    plan_free(&cuts);
    return tokens;
}

static void check_best_ends(const char *memory, const char *reserve, int blocks)
{
    Settings settings = settings_default();
    setting_give(&settings, SET_SCHEDULE, SCHEDULE_SERVE);
    assert_true(setting_set(&settings, SET_MEMORY, memory, NULL));
    assert_true(setting_set(&settings, SET_RESERVE, reserve, NULL));
    Document document;
    Setup setup;
    assert_true(read_document("example:llama3-70b", &settings, NULL, &document, NULL));
    assert_true(setup_build(&setup, document.model, &settings, NULL));
    Predictor predictor = {&setup};
    double best = capacity_with(&predictor, blocks, blocks);
    for (int first = 0; first <= 20; first++)
        for (int last = 0; last <= 20; last++) {
            double tokens = capacity_with(&predictor, first, last);
            assert_true(MAX(first, last) > blocks ? tokens < best : tokens <= best);
        }
    predictor_free(&predictor);
    setup_free(&setup);
    document_free(&document);
    settings_free(&settings);
}

static void tight_memory_moves_blocks_off_the_ends(void **state)
{
    check_best_ends("80GB", "1GB", 10);
    check_best_ends("22GB", "0", 9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flops_are_those_of_the_products),
        cmocka_unit_test(a_block_saves_the_published_bytes),
        cmocka_unit_test(full_recomputation_repeats_each_block),
        cmocka_unit_test(mixed_precision_and_zero),
        cmocka_unit_test(a_tied_embedding_counts_once_on_each_rank),
        cmocka_unit_test(the_head_keeps_its_logits),
        cmocka_unit_test(collectives_take_their_ring_time),
        cmocka_unit_test(experts_are_shared_out),
        cmocka_unit_test(a_window_bounds_attention_and_the_cache),
        cmocka_unit_test(impossible_settings_say_what_would_work),
        cmocka_unit_test(uncalibrated_gpus_are_named),
        cmocka_unit_test(serving_leaves_the_rest_to_the_cache),
        cmocka_unit_test(serving_gathers_no_weights),
        cmocka_unit_test(tight_memory_moves_blocks_off_the_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
