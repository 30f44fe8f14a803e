/* Quantized weights: --weights, and what a config says. */
#include "support/support.h"
#include "support/weight_files.h"

/* A block has attention, 8 experts and a shared one. */
enum {
    INPUTS = 256 * 512,
    OUTPUT = 256 * 256,
    SHARED = 3 * 256 * 256,
    EXPERTS = 8 * SHARED,
    REST = 2 * 256 + 8 * 256
};

static const char *config(const char *more)
{
    return keep(text_format("{\"model_type\": \"glm4_moe\", \"num_hidden_layers\": 12, "
                            "\"hidden_size\": 256, \"num_attention_heads\": 4, "
                            "\"num_key_value_heads\": 2, \"intermediate_size\": 512, "
                            "\"vocab_size\": 1024, \"n_routed_experts\": 8, "
                            "\"num_experts_per_tok\": 2, \"moe_intermediate_size\": 256, "
                            "\"first_k_dense_replace\": 0%s%s}",
                            *more ? ", " : "", more));
}

static const Json *served(const char *quantization, const char *options)
{
    const char *more =
        *quantization ? keep(text_format("\"quantization_config\": {%s}", quantization)) : "";
    return run_json("%s --schedule serve %s", scratch("c.json", config(more)), options);
}

typedef struct {
    double inputs, output, shared, experts;
} Bits;

static void assert_block(const Json *json, int block, Bits bits)
{
    assert_close(number_at(json, "layers.%d.parameter_bytes", 1 + block),
                 round(2 * REST + (INPUTS * bits.inputs + OUTPUT * bits.output +
                                   SHARED * bits.shared + EXPERTS * bits.experts) /
                                      8));
}

#define ALIKE(bits) ((Bits){bits, bits, bits, bits})

static void each_method_has_its_bits(void **state)
{
    static const struct {
        const char *quantization;
        double bits;
    } cases[] = {
        {"\"quant_method\": \"fp8\", \"weight_block_size\": [128, 128]", 8 + 32.0 / 16384},
        {"\"quant_method\": \"awq\", \"bits\": 4, \"group_size\": 128", 4 + 20.0 / 128},
        {"\"quant_method\": \"gptq\", \"bits\": 8, \"group_size\": -1", 8},
        {"\"quant_method\": \"bitsandbytes\", \"load_in_4bit\": true", 4.5},
        {"\"quant_method\": \"bitsandbytes\", \"load_in_4bit\": false, \"load_in_8bit\": true", 8},
        {"\"quant_algo\": \"NVFP4\"", 4.5},
        {"\"config_groups\": {\"g\": {\"targets\": [\"Linear\"], \"weights\": {\"num_bits\": 4, "
         "\"type\": \"int\", \"group_size\": 32}}}",
         4.5},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const Json *json = served(cases[i].quantization, "");
        assert_block(json, 0, ALIKE(cases[i].bits));
        assert_close(number_at(json, "layers.0.parameter_bytes"), 2 * 1024 * 256);
        assert_close(number_at(json, "layers.13.parameter_bytes"), 2 * 1025 * 256);
    }
    assert_block(served("\"quant_method\": \"mxfp4\"", ""), 0, (Bits){16, 16, 16, 4.25});
    assert_contains(warnings_of(served("\"quant_method\": \"magic\"", "")), "'magic' is unknown");
}

static void lists_of_modules_are_heeded(void **state)
{
    static const struct {
        const char *list;
        Bits first, last;
    } cases[] = {
        {"\"gate\", \"lm_head\", \"model.visual.blocks.0.mlp\"", {8, 8, 8, 8}, {8, 8, 8, 8}},
        {"\"model.layers.*.self_attn\"", {16, 16, 8, 8}, {16, 16, 8, 8}},
        {"\"model.layers.1*\"", {8, 8, 8, 8}, {16, 16, 16, 16}},
        {"\"model.layers.1\", \"model.layers.0.self_attn.q_proj\"", {16, 8, 8, 8}, {8, 8, 8, 8}},
        {"\"language_model.model.layers.11.mlp.shared_experts*\"", {8, 8, 8, 8}, {8, 8, 16, 8}},
        {"\"re:.*layers\\\\.\\\\d\\\\..*o_proj$\"", {8, 16, 8, 8}, {8, 8, 8, 8}},
        {"\"model.layers.0.mlp*\"", {8, 8, 16, 16}, {8, 8, 8, 8}},
        {"\"model.layers.0.mlp*\", \"model.layers.0.router*\"", {8, 8, 16, 8}, {8, 8, 8, 8}},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const Json *json = served(
            keep(text_format("\"quant_algo\": \"FP8\", \"ignore\": [%s]", cases[i].list)), "");
        assert_block(json, 0, cases[i].first);
        assert_block(json, 11, cases[i].last);
    }
    assert_contains(
        warnings_of(served("\"quant_algo\": \"FP8\", \"ignore\": [\"re:(a{999}){999}\"]", "")),
        "is not understood");
    const Json *mixed = served("\"quant_algo\": \"MIXED_PRECISION\", \"quantized_layers\": "
                               "{\"layers.0.mlp.experts\": {\"quant_algo\": \"NVFP4\"}, "
                               "\"lm_head\": {\"quant_algo\": \"FP8\"}}",
                               "");
    assert_block(mixed, 0, (Bits){16, 16, 16, 4.5});
    assert_block(mixed, 1, ALIKE(16));
    assert_close(number_at(mixed, "layers.13.parameter_bytes"), 1024 * 256 + 2 * 256);
}

static void the_file_beside_a_config_counts_and_is_saved(void **state)
{
    const char *folder = scratch_folder("modelopt");
    const char *path = scratch("modelopt/config.json", config(""));
    scratch(
        "modelopt/hf_quant_config.json",
        "{\"quantization\": {\"quant_algo\": \"NVFP4\", \"exclude_modules\": [\"*self_attn*\"]}}");
    const char *ways[] = {folder, path, scratch("plan.json", run("%s --export plan", folder).out)};
    for (int i = 0; i < COUNT_OF(ways); i++)
        assert_block(run_json("%s --schedule serve", ways[i]), 3, (Bits){16, 16, 4.5, 4.5});
    assert_block(run_json("%s --schedule serve --weights nvfp4", folder), 3,
                 (Bits){16, 16, 4.5, 4.5});
    assert_block(run_json("%s --schedule serve --weights fp8", folder), 3, ALIKE(8));
    assert_block(run_json("%s --schedule serve --weights bf16", folder), 3, ALIKE(16));
}

static void only_untrained_weights_are_quantized(void **state)
{
    const char *path = scratch("c.json", config(""));
    const Json *trained = run_json("%s --weights int8", path),
               *frozen = run_json("%s --weights int8 --freeze block0", path);
    assert_block(trained, 0, ALIKE(16));
    assert_contains(warnings_of(trained), "weights has no effect");
    assert_block(frozen, 0, ALIKE(8));
    assert_block(frozen, 1, ALIKE(16));
    const Json *lora = run_json("%s --lora-rank 4", path),
               *qlora = run_json("%s --lora-rank 4 --weights int8", path);
    assert_close(number_at(qlora, "model.trained_parameters"),
                 number_at(lora, "model.trained_parameters"));
    assert_close(number_at(lora, "model.parameter_bytes") -
                     number_at(qlora, "model.parameter_bytes"),
                 12.0 * (INPUTS + OUTPUT + SHARED + EXPERTS));
}

static double block_ms(const char *options)
{
    return number_at(run_json("example:llama3-8b --schedule serve --seq-len 4096 %s", options),
                     "layers.1.forward_ms");
}

static void narrow_products_need_the_units(void **state)
{
    assert_true(block_ms("--gpu H100 --weights fp8") < 0.8 * block_ms("--gpu H100"));
    assert_true(block_ms("--gpu H100 --weights int4") > 0.9 * block_ms("--gpu H100"));
    assert_true(block_ms("--gpu A100-80 --weights fp8") > 0.9 * block_ms("--gpu A100-80"));
}

/* The first is the 4.92 GB file that llama-quantize makes, less its vocabulary. */
static void mixes_weigh_what_llama_quantize_makes(void **state)
{
    assert_close(number_at(run_json("example:llama3-8b --schedule serve --weights q4_k_m"),
                           "model.parameter_bytes"),
                 4912898048);
    assert_close(number_at(run_json("example:llama3-8b --schedule serve --weights q8_0"),
                           "model.parameter_bytes"),
                 (8030261248 - 65 * 4096) * 8.5 / 8 + 65 * 4096 * 4);
}

static void large_models_fit_as_they_ship(void **state)
{
    assert_int_equal(
        run("%s --schedule serve --gpu H100 --gpus 1", shared("corpus/models/openai--gpt-oss-120b"))
            .status,
        0);
    assert_int_equal(run("%s --schedule serve --gpu H200 --gpus 8 --tp 8",
                         shared("corpus/models/deepseek-ai--DeepSeek-V3"))
                         .status,
                     0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_method_has_its_bits),
        cmocka_unit_test(lists_of_modules_are_heeded),
        cmocka_unit_test(the_file_beside_a_config_counts_and_is_saved),
        cmocka_unit_test(only_untrained_weights_are_quantized),
        cmocka_unit_test(narrow_products_need_the_units),
        cmocka_unit_test(mixes_weigh_what_llama_quantize_makes),
        cmocka_unit_test(large_models_fit_as_they_ship),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
