/* Opening folders, safetensors, GGUF and the Hugging Face cache. */
#include "support/support.h"
#include "support/weight_files.h"

#include <stdio.h>

#define CONFIG(type, more)                                                                         \
    "{\"model_type\": \"" type "\", \"num_hidden_layers\": 2, \"hidden_size\": 256, "              \
    "\"num_attention_heads\": 4, \"num_key_value_heads\": 2, \"intermediate_size\": 512, "         \
    "\"vocab_size\": 1000" more "}"

enum {
    TABLE = 1000 * 256,
    MATRICES = 256 * (256 + 128 + 128 + 256 + 3 * 512),
    BLOCK = MATRICES + 2 * 256,
    ALL = 2 * TABLE + 2 * BLOCK + 256,
};

static const char ENDS[] = "lm_head.weight BF16 1000 256\nmodel.embed_tokens.weight BF16 1000 256\n"
                           "model.norm.weight BF16 256\n";

/* Each % in `pattern` becomes the block's number. */
static const char *blocks(const char *pattern, int first, int end)
{
    Buffer text = {0};
    for (int block = first; block < end; block++)
        for (const char *c = pattern; *c; c++)
            if (*c == '%')
                buffer_printf(&text, "%d", block);
            else
                buffer_putc(&text, *c);
    return keep(buffer_take(&text));
}

static const char *both(const char *a, const char *b)
{
    return keep(text_format("%s%s", a, b));
}

#define NORMS                                                                                      \
    "model.layers.%.input_layernorm.weight BF16 "                                                  \
    "256\nmodel.layers.%.post_attention_layernorm.weight BF16 256\n"
#define ATTENTION                                                                                  \
    "model.layers.%.self_attn.q_proj.weight BF16 256 256\nmodel.layers.%.self_attn.k_proj.weight " \
    "BF16 128 256\n"                                                                               \
    "model.layers.%.self_attn.v_proj.weight BF16 128 256\nmodel.layers.%.self_attn.o_proj.weight " \
    "BF16 256 256\n"
#define MLP                                                                                        \
    "model.layers.%.mlp.gate_proj.weight BF16 512 256\nmodel.layers.%.mlp.up_proj.weight BF16 "    \
    "512 256\n"                                                                                    \
    "model.layers.%.mlp.down_proj.weight BF16 256 512\n"
#define LLAMA NORMS ATTENTION MLP

static const char *safetensors(const char *name, const char *tensors)
{
    return scratch_bytes(name, safetensors_header(tensors));
}

static const char *folder_with(const char *name, const char *config, const char *tensors)
{
    const char *folder = scratch_folder(name);
    if (config)
        scratch(both(name, "/config.json"), config);
    if (tensors)
        safetensors(both(name, "/model.safetensors"), tensors);
    return folder;
}

static void assert_same_plan(const Json *json, const Json *expected)
{
    static const char *const paths[] = {"model.parameters", "model.parameter_bytes",
                                        "model.forward_flops", "prediction.step_ms"};
    for (int i = 0; i < COUNT_OF(paths); i++)
        assert_close(number_at(json, "%s", paths[i]), number_at(expected, "%s", paths[i]));
    assert_int_equal(at(json, "model.exact")->type, JSON_TRUE);
}

static void every_way_in_gives_the_configs_model(void **state)
{
    const char *tensors = both(ENDS, blocks(LLAMA, 0, 2));
    const Json *expected = run_json("%s", scratch("llama.json", CONFIG("llama", "")));
    assert_close(number_at(expected, "model.parameters"), ALL);
    assert_same_plan(run_json("%s/", folder_with("bare", CONFIG("llama", ""), NULL)), expected);
    assert_same_plan(run_json("%s", folder_with("whole", CONFIG("llama", ""), tensors)), expected);
    assert_same_plan(run_json("%s", folder_with("novel", CONFIG("novel", ""), tensors)), expected);
    assert_same_plan(run_json("%s", scratch("novel/model.safetensors", NULL)), expected);
    const Json *alone = run_json("- <%s", safetensors("alone/x", tensors));
    assert_close(number_at(alone, "model.forward_flops"),
                 number_at(expected, "model.forward_flops"));
    assert_contains(warnings_of(alone), "from the tensors alone");
}

static void shards_open_by_their_index_or_their_names(void **state)
{
    const char *folder = folder_with("sharded", CONFIG("llama", ""), NULL);
    const char *index =
        scratch("sharded/model.safetensors.index.json",
                "{\"metadata\": {}, \"weight_map\": {\"a\": \"m-01-of-02.safetensors\", "
                "\"b\": \"m-02-of-02.safetensors\", \"c\": \"m-01-of-02.safetensors\"}}");
    const char *first =
        safetensors("sharded/m-01-of-02.safetensors", both(ENDS, blocks(LLAMA, 0, 1)));
    assert_contains(warnings_of(run_json("%s", folder)), "1 of 2 weight files are not there");
    scratch("sharded/m-02-of-02.safetensors", "version https://git-lfs\noid sha256:0\n");
    assert_contains(warnings_of(run_json("%s", folder)), "only the config is read");
    safetensors("sharded/m-02-of-02.safetensors",
                blocks(LLAMA "model.layers.%.extra F32 8\n", 1, 2));
    const char *ways[] = {folder, index, first};
    for (int i = 0; i < COUNT_OF(ways); i++) {
        const Json *json = run_json("%s", ways[i]);
        assert_true(number_at(json, "layers.1.parameter_bytes") == 2 * BLOCK);
        assert_true(number_at(json, "layers.2.parameter_bytes") == 2 * BLOCK + 32);
        assert_contains(warnings_of(json), "is not all there");
    }
    assert_refused(run("%s --json -o %s", folder, first), 1, "would be lost");
    assert_refused(run("%s", safetensors("lone/m-01-of-02.safetensors", ENDS)), 1,
                   "m-02-of-02.safetensors: this file of the model is missing");
}

static void tensors_win_over_a_config_that_is_not_theirs(void **state)
{
    const Json *json =
        run_json("%s", folder_with("other", CONFIG("llama", ", \"intermediate_size\": 64"),
                                   both(ENDS, blocks(LLAMA, 0, 2))));
    assert_close(number_at(json, "model.parameters"), ALL);
    assert_contains(warnings_of(json), "the config does not describe these tensors");
}

static void blocks_follow_their_numbers_and_drafts_are_left_out(void **state)
{
    const Json *json = run_json(
        "%s", safetensors("order/x", "h.10.a.weight F32 30 8\nh.2.a.weight F32 20 8\nh.1.a.weight "
                                     "F32 10 8\nfc.weight F32 5 8\nstem.weight F32 3 8\n"));
    static const double rows[] = {3, 10, 20, 30, 5};
    for (int i = 0; i < COUNT_OF(rows); i++)
        assert_true(number_at(json, "layers.%d.parameter_bytes", i) == rows[i] * 8 * 4);
    json =
        run_json("%s", folder_with("draft", CONFIG("llama", ""), both(ENDS, blocks(LLAMA, 0, 3))));
    assert_close(number_at(json, "model.parameter_bytes"), 2 * ALL);
    assert_contains(warnings_of(json),
                    "belong to no layer that is planned, such as model.layers.2.");
}

static void a_tied_table_is_in_both_ends(void **state)
{
    const char *tensors = both(strchr(ENDS, '\n'), blocks(LLAMA, 0, 2));
    const char *ways[] = {
        folder_with("tied", CONFIG("llama", ", \"tie_word_embeddings\": true"), tensors),
        safetensors("tied-alone/x", tensors)};
    for (int i = 0; i < COUNT_OF(ways); i++) {
        const Json *json = run_json("%s", ways[i]);
        assert_true(number_at(json, "model.parameter_bytes") == 2 * (ALL - TABLE));
        assert_true(number_at(json, "layers.3.parameter_bytes") == 2 * (TABLE + 256));
    }
}

#define AWQ(module, inner, columns, packed, groups)                                                \
    "model.layers.%." module ".qweight I32 " #inner " " #packed "\nmodel.layers.%." module         \
    ".qzeros I32 " #groups " " #packed "\nmodel.layers.%." module ".scales F16 " #groups           \
    " " #columns "\n"

static void packed_weights_count_their_elements_and_scales(void **state)
{
    const char *tensors = both(ENDS, blocks(NORMS ATTENTION AWQ("mlp.gate_proj", 256, 512, 64, 2)
                                                AWQ("mlp.up_proj", 256, 512, 64, 2)
                                                    AWQ("mlp.down_proj", 512, 256, 32, 4),
                                            0, 2));
    double mlp = 3 * 256 * 512, bytes = 2 * (BLOCK - mlp) + mlp * (4 + 20.0 / 128) / 8;
    const char *ways[] = {folder_with("awq", CONFIG("llama", ""), tensors),
                          safetensors("awq-alone/x", tensors)};
    for (int i = 0; i < COUNT_OF(ways); i++) {
        const Json *json = run_json("%s --schedule serve", ways[i]);
        assert_true(number_at(json, "model.parameters") == ALL);
        assert_true(number_at(json, "layers.1.parameter_bytes") == bytes);
        assert_close(number_at(json, "layers.1.parts.1.parameter_bytes"),
                     bytes - 2 * (BLOCK - mlp - 256));
    }
}

#define EXPERT(number)                                                                             \
    "model.layers.%.moe.experts." #number                                                          \
    ".w1.weight BF16 64 256\nmodel.layers.%.moe.experts." #number ".w2.weight BF16 256 64\n"

static void experts_without_a_config_are_a_guess(void **state)
{
    const char *tensors =
        both(ENDS, blocks(NORMS ATTENTION EXPERT(0) EXPERT(1) EXPERT(2) EXPERT(3), 0, 2));
    const Json *two = run_json("%s", safetensors("moe-alone/x", tensors));
    const Json *three = run_json(
        "%s", folder_with("moe", CONFIG("novel", ", \"num_experts_per_tok\": 3"), tensors));
    assert_int_equal(at(two, "model.exact")->type, JSON_FALSE);
    assert_int_equal(at(three, "model.exact")->type, JSON_TRUE);
    assert_close(number_at(three, "model.forward_flops") - number_at(two, "model.forward_flops"),
                 2.0 * 2048 * 2 * 2 * 64 * 256);
}

static const char GGUF_KEYS[] =
    "general.architecture novel\nnovel.block_count 2\nnovel.embedding_length 256\n"
    "novel.attention.head_count 4\ntokenizer.ggml.token_type 1 1 1\n";
static const char GGUF_ENDS[] =
    "token_embd.weight 12 1000 256\noutput.weight 14 1000 256\noutput_norm.weight 0 256\n";
#define GGUF_BLOCK                                                                                 \
    "blk.%.attn_norm.weight 0 256\nblk.%.attn_q.weight 8 256 256\nblk.%.attn_k.weight 8 128 256\n" \
    "blk.%.attn_v.weight 8 128 256\nblk.%.attn_output.weight 8 256 256\n"

static void every_ggml_type_has_its_bytes(void **state)
{
    /* A type's number, and the bytes of 256 elements. */
    static const int types[][2] = {{0, 1024}, {1, 512},  {30, 512}, {2, 144},  {3, 160},  {6, 176},
                                   {7, 192},  {8, 272},  {20, 144}, {39, 136}, {40, 144}, {41, 36},
                                   {10, 84},  {11, 110}, {12, 144}, {13, 176}, {14, 210}, {15, 292},
                                   {16, 66},  {17, 74},  {18, 98},  {19, 50},  {21, 110}, {22, 82},
                                   {23, 136}, {29, 56},  {34, 54},  {35, 66}};
    Buffer tensors = {0};
    for (int i = 0; i < COUNT_OF(types); i++)
        buffer_printf(&tensors, "blk.%d.ffn_up.weight %d 8 256\n", i, types[i][0]);
    const Json *json =
        run_json("%s", scratch_bytes("types.gguf", gguf_header("", keep(buffer_take(&tensors)))));
    for (int i = 0; i < COUNT_OF(types); i++)
        assert_true(number_at(json, "layers.%d.parameter_bytes", i) == 8 * types[i][1]);
}

static double cached_tokens(const char *keys)
{
    const char *path =
        scratch_bytes("window.gguf", gguf_header(both(GGUF_KEYS, keys),
                                                 both(GGUF_ENDS, blocks(GGUF_BLOCK, 0, 2))));
    return number_at(run_json("%s --gpus 1 --seq-len 1000 --output-len 24 --concurrency 1", path),
                     "ranks.0.cache_bytes") /
           (2 * 128 * 2);
}

static void gguf_metadata_gives_the_windows(void **state)
{
    assert_close(cached_tokens(""), 2 * 1024);
    double one_window = cached_tokens(
        "novel.attention.sliding_window 256\nnovel.attention.sliding_window_pattern 1 0\n");
    assert_true(one_window >= 1024 + 256 && one_window < 2 * 1024);
    assert_close(
        cached_tokens("general.architecture gemma2\ngemma2.attention.sliding_window 256\n"),
        one_window);
}

static void a_split_gguf_opens_from_any_part(void **state)
{
    const char *keys = both(GGUF_KEYS, "split.count 2\nsplit.tensors.count 13\n");
    const char *whole = scratch_bytes(
        "whole.gguf", gguf_header(GGUF_KEYS, both(GGUF_ENDS, blocks(GGUF_BLOCK, 0, 2))));
    const char *first = scratch_bytes("split/m-00001-of-00002.gguf", gguf_header(keys, GGUF_ENDS));
    assert_refused(run("%s", first), 1, "m-00002-of-00002.gguf: this file of the model is missing");
    const char *second = scratch_bytes("split/m-00002-of-00002.gguf",
                                       gguf_header("split.count 2", blocks(GGUF_BLOCK, 0, 2)));
    const char *ways[] = {first, second, scratch("split", NULL)};
    for (int i = 0; i < COUNT_OF(ways); i++)
        assert_same_plan(run_json("%s", ways[i]), run_json("%s", whole));
    assert_refused(run("%s", scratch_bytes("renamed.gguf", gguf_header(keys, GGUF_ENDS))), 1,
                   "this has 3 of the model's 13 tensors");
    scratch_bytes("split/other.gguf", gguf_header(GGUF_KEYS, GGUF_ENDS));
    assert_refused(run("%s", scratch("split", NULL)), 1, "it holds 2 models; name one");
}

static void the_corpus_has_its_answers(void **state)
{
    Strings lines = strings_split(slurp(shared("corpus/gguf/answers.csv")), "\n");
    assert_true(lines.count > 3);
    for (int i = 1; i < lines.count; i++) {
        Strings cells = strings_split(lines.items[i], ",");
        const Json *json = run_json("%s/%s", shared("corpus/gguf"), cells.items[0]);
        int count = (int)strtol(cells.items[1], NULL, 10);
        assert_int_equal(json_count(at(json, "layers")), count + 2);
        assert_true(number_at(json, "model.parameters") == strtod(cells.items[2], NULL));
        assert_true(number_at(json, "model.parameter_bytes") == strtod(cells.items[3], NULL));
        assert_true(number_at(json, "layers.1.parameter_bytes") == strtod(cells.items[4], NULL));
        assert_true(number_at(json, "layers.%d.parameter_bytes", count) ==
                    strtod(cells.items[5], NULL));
        strings_free(&cells);
    }
    strings_free(&lines);
}

static void a_saved_plan_needs_no_weight_files(void **state)
{
    const char *files[] = {
        scratch_bytes("saved/a.gguf",
                      gguf_header(GGUF_KEYS, both(GGUF_ENDS, blocks(GGUF_BLOCK, 0, 2)))),
        safetensors("saved/b", both(ENDS, blocks(LLAMA, 0, 2)))};
    for (int i = 0; i < COUNT_OF(files); i++) {
        const Json *before = run_json("%s --split 1,3", files[i]);
        const char *plan = scratch("plan.json", run("%s --split 1,3 --export plan", files[i]).out);
        assert_int_equal(remove(files[i]), 0);
        assert_same_plan(run_json("%s", plan), before);
        assert_string_equal(warnings_of(run_json("%s", plan)), warnings_of(before));
    }
}

static Buffer damaged(Buffer bytes, size_t at, const char *with)
{
    memcpy(bytes.data + at, with, strlen(with));
    return bytes;
}

static Buffer cut_short(Buffer bytes, size_t length)
{
    bytes.length = length;
    return bytes;
}

static void damaged_headers_are_refused(void **state)
{
    const char *tensor = "a.weight F32 2 2";
    const struct {
        Buffer bytes;
        const char *error;
    } cases[] = {
        {damaged(safetensors_header(tensor), 7, "\x7f"), "and the limit is 100 MB"},
        {damaged(safetensors_header(tensor), 8, "x"), "damaged safetensors header"},
        {damaged(safetensors_header(tensor), 0, "\x10"), "longer than its stated length"},
        {cut_short(safetensors_header(tensor), 40), "the file ends after 32 of its"},
        {damaged(safetensors_header(tensor), 62, "16"),
         "tensor 'a.weight': its shape needs 8 bytes of F16"},
        {safetensors_header("a F32 -2 -2"), "-2 is no size"},
        {safetensors_header("a F32 1e12 1e12"), "its size is absurd"},
        {safetensors_header("a F32 2\na F32 2"), "'a' is there twice"},
        {safetensors_header(""), "it has no tensors"},
        {damaged(gguf_header("", "a 0 4"), 4, "\x09"), "version 9 is not supported"},
        {damaged(gguf_header("", "a 0 4"), 14, "\x7f"), "tensors, and the limit is"},
        {damaged(gguf_header("k v", ""), 30, "\x7f"), "bytes in a name"},
        {damaged(gguf_header("k v", ""), 43, "\x7f"), "key 'k': a length of"},
        {damaged(gguf_header("k v", ""), 33, "\x7f"), "127 is no type of value"},
        {cut_short(gguf_header("", "a 0 4"), 40), "the file ends before its header does"},
        {gguf_header("", "a 99 4"), "tensor 'a': its type, number 99, is unknown"},
        {gguf_header("", "a 12 100"), "no multiple of q4_k's block of 256"},
        {gguf_header("", "a 0 1 1 1 1 1"), "it claims 5 dimensions"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_refused(run("%s", scratch_bytes("damaged/x", cases[i].bytes)), 1, cases[i].error);
    assert_refused(run("%s", scratch("i.json", "{\"weight_map\": {\"a\": \"../x\"}}")), 1,
                   "needs the name of a file in this folder");
    assert_refused(run("%s", scratch_folder("empty")), 1, "has no config.json");
    assert_refused(run("%s", folder_with("broken", "{\"model_type\": \"llama\",\n]", NULL)), 1,
                   "broken/config.json:2");
}

static void a_name_opens_from_the_cache(void **state)
{
    setenv("HF_HUB_CACHE", scratch_folder("hub"), 1);
    assert_refused(run("Some/Model-1.5B"), 1, "hf download Some/Model-1.5B config.json");
    folder_with("hub/models--Some--Model-1.5B/snapshots/abc123", CONFIG("llama", ""), NULL);
    folder_with("hub/models--Some--Model-1.5B/snapshots/def456", CONFIG("olmo", ""), NULL);
    scratch_folder("hub/models--Some--Model-1.5B/refs");
    scratch("hub/models--Some--Model-1.5B/refs/main", "abc123\n");
    const Json *json = run_json("some/model-1.5b");
    assert_close(number_at(json, "model.parameters"), ALL);
    assert_string_equal(at(json, "model.name")->string, "model-1.5b");
    assert_close(number_at(run_json("Some/Model-1.5B@def"), "model.parameters"), ALL - 5 * 256);
    assert_refused(run("Some/Model-1.5B@v2"), 1, "--revision v2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_in_gives_the_configs_model),
        cmocka_unit_test(shards_open_by_their_index_or_their_names),
        cmocka_unit_test(tensors_win_over_a_config_that_is_not_theirs),
        cmocka_unit_test(blocks_follow_their_numbers_and_drafts_are_left_out),
        cmocka_unit_test(a_tied_table_is_in_both_ends),
        cmocka_unit_test(packed_weights_count_their_elements_and_scales),
        cmocka_unit_test(experts_without_a_config_are_a_guess),
        cmocka_unit_test(every_ggml_type_has_its_bytes),
        cmocka_unit_test(gguf_metadata_gives_the_windows),
        cmocka_unit_test(a_split_gguf_opens_from_any_part),
        cmocka_unit_test(the_corpus_has_its_answers),
        cmocka_unit_test(a_saved_plan_needs_no_weight_files),
        cmocka_unit_test(damaged_headers_are_refused),
        cmocka_unit_test(a_name_opens_from_the_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
