/* The families as data, the user's own, and the stacks and parts that they describe. */
#include "support/support.h"

#include "base/file.h"
#include "parts/part.h"
#include "read/config/family_check.h"
#include "read/read.h"

#define SIZES                                                                                      \
    "'num_hidden_layers': 8, 'hidden_size': 64, 'num_attention_heads': 4, "                        \
    "'num_key_value_heads': 4, 'intermediate_size': 96, 'vocab_size': 200"
#define LLAVA                                                                                      \
    "'model_type': 'llava', 'architectures': ['LlavaForConditionalGeneration'], 'text_config': "   \
    "{" SIZES "}, 'vision_config': {'num_hidden_layers': 3, 'hidden_size': 32, "                   \
    "'intermediate_size': 48, 'num_attention_heads': 4, 'image_size': 32, 'patch_size': 4}"
#define T5                                                                                         \
    "'model_type': 't5', 'architectures': ['T5ForConditionalGeneration'], 'num_layers': 3, "       \
    "'d_model': 64, 'num_heads': 4, 'd_kv': 16, 'd_ff': 96, 'vocab_size': 200"
#define SPARSE                                                                                     \
    "'model_type': 'glm_moe_dsa', " SIZES ", 'first_k_dense_replace': 8, 'index_topk': 64, "       \
    "'indexer_types': ['full', 'full', 'shared', 'shared', 'shared', 'full', 'shared', 'full']"

/* The path of a config with these members, whose quotes are single. */
static const char *config(const char *members)
{
    char *text = text_format("{%s}", members);
    for (char *c = text; (c = strchr(c, '\''));)
        *c = '"';
    return scratch("config.json", keep(text));
}

static void own_families(const char *text)
{
    const char *path = scratch(".config/stagecut/families.ini", NULL);
    file_make_folders(path);
    scratch(".config/stagecut/families.ini", text);
}

static void the_built_in_families_are_sound_and_listed(void **state)
{
    FamilyTable table = {0};
    Strings types = {0};
    Error error;
    family_table_add_built_in(&table);
    if (!family_table_check(&table, 0, &error))
        fail_test("%s", error.message);
    for (int s = 0; s < table.count; s++)
        family_types(&table.sections[s], &types);
    const char *page = slurp(fixture("../../man/stagecut-families.5"));
    const char *start = strstr(strstr(page, ".Sh FAMILIES\n"), ".Pp\n") + strlen(".Pp\n");
    Strings listed = strings_split(keep(text_slice(start, strstr(start, ".\n.Sh") - start)), ",");
    for (int i = 0; i < types.count; i++)
        if (strings_find(&listed, types.items[i]) < 0)
            fail_test("the manual lacks %s", types.items[i]);
    assert_int_equal(listed.count, types.count);
    strings_free(&listed);
    strings_free(&types);
    family_table_free(&table);
}

static void the_manual_has_every_part_and_dimension(void **state)
{
    const char *page = slurp(fixture("../../man/stagecut-families.5"));
    Strings words = strings_split(strstr(page, ".Sh PARTS\n"), " \n"), names = {0};
    part_type_names(&names);
    for (int i = 0, types = names.count; i < types; i++) {
        const PartType *type = part_type_find(names.items[i]);
        for (int d = 0; d < type->dimension_count; d++)
            strings_add_once(&names, "%s", type->dimensions[d].name);
    }
    for (int i = 0; i < names.count; i++)
        if (strings_find(&words, names.items[i]) < 0)
            fail_test("the manual lacks %s", names.items[i]);
    strings_free(&names);
    strings_free(&words);
}

/* How many have their answer; no other may claim to be exact. */
static int count_right(const char *folder, const char *suffix, bool all_open)
{
    Strings lines = strings_split(slurp(shared(label_of("%s/answers.csv", folder).text)), "\n");
    Settings settings = settings_default();
    int right = 0;
    for (int i = 1; i < lines.count; i++) {
        const char *line = lines.items[i], *family = strchr(line, ',');
        double answer = strtod(strchr(family + 1, ',') + 1, NULL);
        const char *path =
            keep(text_format("%s/%.*s%s", shared(folder), (int)(family - line), line, suffix));
        Document document;
        Error error;
        if (!read_document(path, &settings, NULL, &document, &error)) {
            if (all_open || !strstr(error.message, "unknown architecture"))
                fail_test("%s", error.message);
            continue;
        }
        bool near = fabs(document.model->parameters - answer) <= 1e-3 * answer;
        if (answer > 0 && !near && (all_open || !document.model->guessed))
            fail_test("%.0f parameters for %s", document.model->parameters, line);
        right += near;
        document_free(&document);
    }
    settings_free(&settings);
    strings_free(&lines);
    return right;
}

static void the_corpus_has_its_answers(void **state)
{
    assert_true(count_right("corpus/models", "/config.json", true) >= 71);
    assert_true(count_right("corpus/families", "", false) >= 200);
}

static void a_users_family_opens_and_travels_with_a_plan(void **state)
{
    const char *novel = config("'model_type': 'novel', " SIZES ", 'widths': [32, 64]");
    assert_int_equal(at(run_json("%s", novel), "model.exact")->type, JSON_FALSE);
    own_families("[unused]\nlike = gpt2\n\n[wide]\nlike = llama\nffn = .widths[block]\n"
                 "[novel]\nlike = wide\nblock_parts += linear(hidden, 10) if block = 1\n");
    const Json *json = run_json("%s", novel);
    assert_int_equal(run("%s --export plan -o %s", novel, scratch("novel.plan", NULL)).status, 0);
    assert_int_equal(at(json, "model.exact")->type, JSON_TRUE);
    assert_close(number_at(json, "layers.1.parameter_bytes"), 2 * 64 * (4 * 64 + 3 * 32 + 2));
    assert_close(number_at(json, "layers.2.parameter_bytes"), 2 * 64 * (4 * 64 + 3 * 64 + 2 + 10));
    own_families("");
    assert_null(strstr(slurp(scratch("novel.plan", NULL)), "unused"));
    assert_close(number_at(run_json("%s", scratch("novel.plan", NULL)), "model.parameters"),
                 number_at(json, "model.parameters"));
}

static void a_users_mistakes_are_named(void **state)
{
    static const char *const cases[][2] = {
        {"like = lama", "families.ini:2: like: no family before this one is called 'lama'"},
        {"ffn = 4", "families.ini:1: [novel] needs `like`"},
        {"like = llama\nffn = (4 * hidden", "families.ini:3: ffn: expected ')' at the end"},
        {"like = llama\nffn = 0 ? hiden : 4", "ffn: no rule is called 'hiden'"},
        {"like = llama\nkv_head = 4", "unknown dimension 'kv_head'; did you mean 'kv_heads'"},
        {"like = llama\nblock_parts = atention", "unknown part 'atention'"},
        {"like = llama\nblock_parts = mlp(width = 4)", "mlp: it has no dimension 'width'"},
        {"like = llama\nblock_parts = mlp if 1 +", "block_parts: expected a number"},
        {"like = llama\nblock_parts = mlp(4", "expected ')'"},
        {"like = llama\nblock_parts =", "have no parts"},
        {"like = llama\nblock_parts += mlp, mlp, mlp, mlp, mlp, mlp, mlp", "more than 8 parts"},
        {"like = llama\ndefaults = head_dim", "'head_dim' is not a key and a number"},
        {"like = llama\nffn = heads\nheads = ffn", "its rule needs itself"},
        {"like = llama\nffn = 1 / 0", "ffn: inf is not a whole number"},
        {"like = llama\nvision = vision_config, vitt", "no family is called 'vitt'"},
        {"like = llama\nborrows = 1", "block 0 shares an earlier block's"},
    };
    const char *novel = config("'model_type': 'novel', " SIZES);
    for (int i = 0; i < COUNT_OF(cases); i++) {
        own_families(keep(text_format("[novel]\n%s\n", cases[i][0])));
        assert_refused(run("%s", novel), 1, cases[i][1]);
    }
    own_families("");
}

static void a_saved_cut_that_the_model_forbids_is_moved(void **state)
{
    const char *saved = run("%s --split 2,8 --export plan", config(SPARSE)).out;
    const char *cut = strstr(saved, "\"block0\"]}");
    assert_non_null(cut);
    const char *parted =
        keep(text_format("%.*s\"block0\", \"block1\", \"block2\"]}, {\"layers\": [%s",
                         (int)(cut - saved), saved, strstr(cut, "\"block3\"")));
    assert_contains(warnings_of(run_json("%s", scratch("plan.json", parted))), "was moved");
}

static void towers_are_parts_or_layers_or_off(void **state)
{
    const char *llava = config(LLAVA);
    const Json *first = run_json("%s", llava), *off = run_json("%s --towers off", llava);
    const Json *layers = run_json("%s --towers layers", llava);
    assert_int_equal(json_count(at(first, "layers")), 10);
    assert_int_equal(json_count(at(layers, "layers")), 16);
    assert_string_equal(at(first, "layers.0.parts.0.name")->string, "vision");
    assert_string_equal(at(layers, "layers.5.id")->string, "vision_projector");
    assert_close(number_at(layers, "layers.1.output_bytes"), 65 * 32 * 2);
    assert_close(number_at(layers, "layers.5.output_bytes"), 64 * 64 * 2);
    assert_close(number_at(first, "model.parameters"), number_at(layers, "model.parameters"));
    assert_close(sum_of(first, "layers", "saved_bytes"), sum_of(layers, "layers", "saved_bytes"));
    double text_flops = number_at(off, "model.forward_flops");
    double image_flops = number_at(first, "model.forward_flops") - text_flops;
    assert_true(image_flops > 0);
    assert_close(number_at(run_json("%s --image-tokens 192", llava), "model.forward_flops"),
                 text_flops + 3 * image_flops);
    assert_close(number_at(run_json("%s --image-tokens 0", llava), "model.forward_flops"),
                 text_flops);
}

static void a_frozen_tower_runs_no_backward(void **state)
{
    const char *llava = config(LLAVA);
    const Json *first = run_json("%s --freeze vision", llava);
    const Json *layers = run_json("%s --freeze vision --towers layers", llava);
    assert_close(number_at(first, "layers.0.parts.0.backward_ms"), 0);
    assert_close(number_at(first, "layers.0.parts.0.saved_bytes"), 0);
    assert_true(number_at(first, "layers.0.parts.1.backward_ms") > 0);
    assert_close(number_at(first, "model.trained_parameters"),
                 number_at(first, "model.parameters") -
                     number_at(first, "layers.0.parts.0.parameter_bytes") / 2);
    assert_close(number_at(layers, "model.trained_parameters"),
                 number_at(first, "model.trained_parameters"));
}

static void an_encoders_output_crosses_every_later_cut(void **state)
{
    const Json *json = run_json("%s --seq-len 10 --split 2,5,2,1", config(T5));
    double hidden_bytes = 10 * 64 * 2, table_bytes = 200 * 64 * 2;
    assert_close(number_at(json, "stages.0.send_bytes"), hidden_bytes);
    assert_close(number_at(json, "stages.1.send_bytes"), 2 * hidden_bytes);
    assert_close(number_at(json, "stages.2.send_bytes"), hidden_bytes);
    assert_close(sum_of(json, "layers", "parameter_bytes"),
                 number_at(json, "model.parameter_bytes") + 2 * table_bytes);
    assert_refused(run("%s --export vllm", config(T5)), 2, "encoder-decoder");
}

static void blocks_that_share_are_not_parted(void **state)
{
    const char *sparse = config(SPARSE);
    assert_refused(run("%s --split 5,5", sparse), 2, "cut before block1 or block5");
    assert_string_equal(run("%s --stages 2 --export vllm", sparse).out,
                        "VLLM_PP_LAYER_PARTITION=5,3\n");
    assert_string_equal(at(run_json("%s --stages 2 --optimize", sparse), "settings.split")->string,
                        "6,4");
    assert_string_equal(
        at(run_json("%s --split 6,4 -c 'move 1 -1'", sparse), "settings.split")->string, "2,8");
    assert_refused(run("%s --stages 7", sparse), 2, "at most 6 stages");
    const char *gemma = config("'model_type': 'gemma4_text', " SIZES ", 'num_kv_shared_layers': 2");
    assert_refused(run("%s --split 7,3", gemma), 2, "block4 to block7 share");
}

typedef struct {
    double flops, moved_bytes, read_bytes, cache_bytes, weights, saved_bytes;
} Sums;

static Sums sums_of(const char *members, int layer, Workload work)
{
    Settings settings = settings_default();
    Document document;
    Error error;
    if (!read_document(config(members), &settings, NULL, &document, &error))
        fail_test("%s", error.message);
    Ops ops = {0};
    Sums sums = {0};
    parts_emit(document.model, layer, &work, &ops);
    for (const Op *op = ops.items; op < ops.items + ops.count; op++) {
        sums.flops += op->forward.flops;
        sums.moved_bytes += op->kind == OP_COLLECTIVE ? 0 : op->forward.moved_bytes;
        sums.read_bytes += op->cache_read_bytes;
        sums.cache_bytes += cache_bytes(op->cache, work.context + work.seq_len);
        sums.weights += op->weight.elements;
        sums.saved_bytes += op->saved_bytes;
    }
    free(ops.items);
    document_free(&document);
    settings_free(&settings);
    return sums;
}

static Workload decoding(double context)
{
    return (Workload){.mesh = WHOLE_MESH,
                      .dtype = DTYPE_BF16,
                      .matmul = DTYPE_BF16,
                      .cache = DTYPE_BF16,
                      .phase = PHASE_DECODE,
                      .samples = 1,
                      .seq_len = 1,
                      .context = context,
                      .output_len = 1,
                      .image_tokens = NAN,
                      .flash = true};
}

static const char *const recurrent[] = {
    "'model_type': 'mamba', " SIZES,
    "'model_type': 'mamba2', " SIZES ", 'num_heads': 8, 'n_groups': 2",
    "'model_type': 'qwen3_5_text', " SIZES,
    "'model_type': 'kimi_linear', " SIZES,
    "'model_type': 'recurrent_gemma', " SIZES,
    "'model_type': 'lfm2', " SIZES ", 'layer_types': ['conv']",
    "'model_type': 'minimax', " SIZES ", 'layer_types': ['linear_attention'], "
    "'num_local_experts': 2",
};

static void decoding_reads_only_what_it_needs(void **state)
{
    for (int i = 0; i < COUNT_OF(recurrent); i++) {
        Sums early = sums_of(recurrent[i], 1, decoding(10));
        Sums late = sums_of(recurrent[i], 1, decoding(1e5));
        assert_true(early.cache_bytes > 0);
        assert_close(early.read_bytes, early.cache_bytes);
        assert_close(late.cache_bytes, early.cache_bytes);
        assert_close(late.moved_bytes, early.moved_bytes);
    }
    double latent_bytes = (512 + 64) * 2, index_bytes = 128 * 2;
    assert_close(sums_of(SPARSE, 3, decoding(1000)).read_bytes, 64 * latent_bytes);
    assert_close(sums_of(SPARSE, 1, decoding(1000)).read_bytes,
                 64 * latent_bytes + 1000 * index_bytes);
    assert_close(sums_of(LLAVA, 0, decoding(1000)).flops, 0);
    assert_close(sums_of(T5, 1, decoding(1000)).moved_bytes, 0);
    assert_close(sums_of(T5, 7, decoding(1000)).read_bytes, (1000 + 1) * 2 * 64 * 2);
}

static void tp_and_cp_divide_a_recurrent_block(void **state)
{
    Workload whole = decoding(0);
    whole.phase = PHASE_TRAIN;
    whole.seq_len = 1024;
    whole.sequence_parallel = true;
    Workload by_tp = whole, by_cp = whole;
    by_tp.mesh.tp = by_tp.mesh.etp = by_cp.mesh.cp = 2;
    for (int i = 0; i < COUNT_OF(recurrent); i++) {
        Sums all = sums_of(recurrent[i], 1, whole), tp = sums_of(recurrent[i], 1, by_tp);
        Sums cp = sums_of(recurrent[i], 1, by_cp);
        assert_close(2 * tp.flops, all.flops);
        assert_close(2 * tp.cache_bytes, all.cache_bytes);
        assert_near(2 * tp.weights, all.weights, 0.02);
        assert_near(2 * tp.saved_bytes, all.saved_bytes, 0.05);
        assert_close(2 * cp.flops, all.flops);
        assert_close(2 * cp.saved_bytes, all.saved_bytes);
        assert_close(cp.weights, all.weights);
    }
}

static void megatrons_export_names_what_it_cannot_say(void **state)
{
    static const char *const cases[][2] = {
        {"bert", "attention in both directions"}, {"gemma2", "norms after attention"},
        {"olmo2", "norms over all heads"},        {"bloom", "neither learned nor rotary"},
        {"novel", "a shape that was guessed"},    {"qwen3_5_text", "delta parts"},
        {"gemma", "details of its own"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const char *members = keep(text_format("'model_type': '%s', " SIZES, cases[i][0]));
        assert_contains(run("%s --export megatron", config(members)).err, cases[i][1]);
    }
    assert_contains(run("%s --export megatron", config(LLAVA)).err, "vision parts");
    assert_null(strstr(run("example:llama3-8b --export megatron").err, "plain GPT"));
}

static void a_device_map_covers_every_module(void **state)
{
    Run map = run("%s --split 3,7 --cpu-layers 1 --export device-map",
                  config(LLAVA ", 'tie_word_embeddings': true"));
    static const char *const lines[] = {
        "\"model.vision_tower\": 0",
        "\"model.multi_modal_projector\": 0",
        "\"model.language_model.rotary_emb\": 0",
        "\"lm_head\": 0",
        "\"model.language_model.layers.0\": \"cpu\"",
        "\"model.language_model.layers.1\": 0",
        "\"model.language_model.layers.2\": 1",
        "\"model.language_model.norm\": 1",
    };
    for (int i = 0; i < COUNT_OF(lines); i++)
        assert_contains(map.out, lines[i]);
    assert_contains(run("%s --stages 2 --export device-map", config(LLAVA)).out, "\"lm_head\": 1");
    assert_refused(run("%s --tp 2 --export device-map", config(LLAVA)), 2, "use tp, cp and ep 1");
    assert_refused(run("%s --replicas 2 --export device-map", config(LLAVA)), 2, "use replicas 1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_built_in_families_are_sound_and_listed),
        cmocka_unit_test(the_manual_has_every_part_and_dimension),
        cmocka_unit_test(the_corpus_has_its_answers),
        cmocka_unit_test(a_users_family_opens_and_travels_with_a_plan),
        cmocka_unit_test(a_users_mistakes_are_named),
        cmocka_unit_test(a_saved_cut_that_the_model_forbids_is_moved),
        cmocka_unit_test(towers_are_parts_or_layers_or_off),
        cmocka_unit_test(a_frozen_tower_runs_no_backward),
        cmocka_unit_test(an_encoders_output_crosses_every_later_cut),
        cmocka_unit_test(blocks_that_share_are_not_parted),
        cmocka_unit_test(decoding_reads_only_what_it_needs),
        cmocka_unit_test(tp_and_cp_divide_a_recurrent_block),
        cmocka_unit_test(megatrons_export_names_what_it_cannot_say),
        cmocka_unit_test(a_device_map_covers_every_module),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
