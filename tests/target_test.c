/* Each framework's default split, its limits, and --layout. */
#include "support/support.h"

#include "framework/target.h"
#include "model/topological_sort.h"

static const char *config(int blocks, const char *more)
{
    return scratch("config.json",
                   keep(text_format("{\"model_type\": \"llama\", \"num_hidden_layers\": %d, "
                                    "\"hidden_size\": 256, \"num_attention_heads\": 4, "
                                    "\"intermediate_size\": 512, \"vocab_size\": 1000%s}",
                                    blocks, more)));
}

/* The blocks of each stage, as "8,9,8,7". */
static const char *blocks_with(int blocks, const char *options)
{
    const Json *json = run_json("%s %s", config(blocks, ""), options);
    int stages = json_count(at(json, "stages"));
    Buffer text = {0};
    for (int s = 0; s < stages; s++)
        buffer_printf(&text, "%s%g", s ? "," : "",
                      number_at(json, "stages.%d.layers", s) - (s == 0) - (s == stages - 1));
    return keep(buffer_take(&text));
}

static void a_target_starts_from_its_default(void **state)
{
    assert_string_equal(blocks_with(32, "--target torchtitan"), "8,9,8,7");
    assert_string_equal(blocks_with(61, "--target torchtitan"), "15,16,16,14");
    assert_string_equal(blocks_with(2, "--target torchtitan --stages 4"), "0,1,1,0");
    assert_string_equal(blocks_with(61, "--target vllm"), "15,15,16,15");
    assert_string_equal(blocks_with(63, "--target vllm --schedule serve"), "16,16,16,15");
    assert_string_equal(blocks_with(62, "--target sglang --schedule 2bw"), "15,15,16,16");
    assert_string_equal(blocks_with(32, "--target megatron"), "8,8,8,8");
    assert_string_equal(blocks_with(61, "--target megatron"), "16,15,15,15");
    assert_string_equal(blocks_with(32, "--target torch"), "8,8,8,8");
    assert_string_equal(blocks_with(5, "--target vllm --stages 1"), "5");
}

static void layouts_are_read(void **state)
{
    assert_string_equal(blocks_with(32, "--layout 'Et*8|t*9|t*9|t*6L'"), "8,9,9,6");
    assert_string_equal(blocks_with(6, "--layout 'E|(tt|)*3,L'"), "0,2,2,2,0");
    assert_string_equal(blocks_with(6, "--layout 'E,t*0,tt(|t*2)*2L'"), "2,2,2");
    assert_string_equal(blocks_with(61, "--layout 15,15,15,16"), "15,15,15,16");
    assert_string_equal(blocks_with(7, "--layout 'VLLM_PP_LAYER_PARTITION=\"3, 4\"'"), "3,4");
}

static void a_long_layout_is_interleaved(void **state)
{
    const Json *json =
        run_json("%s --gpus 8 --layout 'Et*2|(t*2|)*34,t*3|(t*2|)*3,tL'", config(80, ""));
    const int expected[] = {1 + 10, 10, 10, 11, 10, 10, 10, 9 + 1};
    for (int rank = 0; rank < COUNT_OF(expected); rank++) {
        double layers = 0;
        for (int chunk = 0; chunk < 5; chunk++)
            layers += number_at(json, "stages.%d.layers",
                                (int)number_at(json, "ranks.%d.stages.%d", rank, chunk));
        assert_close(layers, expected[rank]);
    }
}

static void bad_layouts_say_why(void **state)
{
    static const char *const cases[][2] = {
        {"Ett||ttL", "stage 1 is empty"},
        {"|EttttL", "stage 0 is empty"},
        {"Ett|ttL|", "stage 2 is empty"},
        {"Ett|tL", "it has 3 blocks, but the model has 4"},
        {"2,3", "it has 5 blocks"},
        {"tt|ttL", "E, the embedding"},
        {"Ett|EttL", "E, the embedding"},
        {"EttL|tt", "L, the head"},
        {"Ett|tt", "L, the head"},
        {"Ett |ttL", "no spaces"},
        {"Ett|txL", "at 'xL'"},
        {"Et*|ttL", "a count after *"},
        {"E(tt|)ttL", "*N after a group"},
        {"E((t)*2|)*2L", "within a group"},
        {"E(tt", "at the end"},
        {"Et*99999999999999999999L", "repeats to more than"},
        {"Ett|ttm|L", "multi-token"},
        {"4,0", "entry 2"},
        {"2,,2", "entry 2: it is empty"},
        {"-1,5", "entry 1"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_refused(run("%s --layout='%s'", config(4, ""), cases[i][0]), 2, cases[i][1]);
    assert_refused(run("%s --layout 2,3", fixture("diamond.txt")), 2, "none marked");
}

static void targets_and_exports_refuse_alike(void **state)
{
    static const char *const cases[][3] = {
        {"vllm", "--split 1,9", "between two blocks"},
        {"sglang", "--split 9,1", "between two blocks"},
        {"vllm", "--schedule interleaved", "one stage on each rank"},
        {"vllm", "--schedule pipedream --split 5,5 --replicas 2,1", "one replica count"},
        {"megatron", "--schedule zbv", "no schedule zbv"},
        {"megatron", "--schedule interleaved --microbatches 9", "multiple of 4"},
        {"megatron", "--schedule interleaved --stages 1", "2 or more ranks"},
        {"megatron", "--tp 2 --seq-len 1001", "seq-len 1001"},
        {"torch", "--microbatches 3", "at least 4"},
        {"torch", "--schedule 2bw", "no schedule 2bw"},
        {"torchtitan", "--schedule serve", "no schedule serve"},
        {"pipedream", "--tp 2", "no tensor"},
    };
    static const char *const flags[] = {"--target", "--export"};
    for (int f = 0; f < COUNT_OF(flags); f++) {
        for (int i = 0; i < COUNT_OF(cases); i++)
            assert_refused(run("%s %s %s %s", config(8, ""), flags[f], cases[i][0], cases[i][1]), 2,
                           cases[i][2]);
        assert_refused(
            run("%s %s torchtitan", config(8, ", \"tie_word_embeddings\": true"), flags[f]), 2,
            "tied weights");
        const char *profile = fixture("diamond.txt");
        assert_refused(run("%s %s megatron", profile, flags[f]), 2, "none marked");
        assert_refused(run("%s %s torch", profile, flags[f]), 2, "module paths");
    }
    assert_refused(run("%s --target vllm --stages 9", config(8, "")), 2, "at most 8 stages");
}

/* Like a capture: several layers at each end, work between blocks, and some without a path. */
static Model *random_model(uint64_t *seed)
{
    Model *model = model_new();
    int front = random_between(seed, 1, 3), middle = random_between(seed, 1, 9);
    int count = front + middle + random_between(seed, 1, 3);
    for (int i = 0; i < count; i++) {
        Layer *layer = model_add_layer(model, keep(text_format("%d", i)), "layer");
        bool between = i > front && random_between(seed, 0, 3) == 0;
        layer->role = i < front             ? ROLE_EMBEDDING
                      : i >= front + middle ? ROLE_HEAD
                      : between             ? ROLE_OTHER
                                            : ROLE_BLOCK;
        layer->path = i == 0 || random_between(seed, 0, 3) ? text_copy(layer->id) : NULL;
    }
    assert_true(model_finish(model, "random", NULL));
    return model;
}

static Settings gpipe_or_1f1b(int target)
{
    return (Settings){.schedule = target == TARGET_MEGATRON ? SCHEDULE_1F1B : SCHEDULE_GPIPE,
                      .chunks = 1,
                      .tp = 1,
                      .cp = 1,
                      .ep = 1,
                      .compression = 1};
}

static void allowed_cuts_are_exactly_those_that_pass(void **state)
{
    uint64_t seed = 6;
    for (int round = 0; round < 300; round++) {
        Model *model = random_model(&seed);
        int target = random_between(&seed, TARGET_MEGATRON, TARGET_SGLANG), allowed = 0;
        Settings settings = gpipe_or_1f1b(target);
        Plan plan = plan_new(model->layer_count);
        for (int cut = 1; cut < model->layer_count; cut++) {
            plan_set_sizes(&plan, (int[]){cut, model->layer_count - cut}, 2);
            assert_int_equal(target_check(target, model, &settings, &plan, 64, NULL),
                             target_allows_cut(target, model, cut));
            allowed += target_allows_cut(target, model, cut);
        }
        for (int stages = 1; stages <= allowed + 1; stages++) {
            assert_true(target_default_split(target, model, stages, &plan, NULL));
            assert_true(target_check(target, model, &settings, &plan, 64, NULL));
            for (int s = 0; s < stages; s++)
                assert_true(plan_stage_size(&plan, s) > 0);
        }
        assert_false(target_default_split(target, model, allowed + 2, &plan, NULL));
        plan_free(&plan);
        model_release(model);
    }
}

static void only_pipedream_takes_another_order(void **state)
{
    uint64_t seed = 1;
    Model *model = random_model(&seed);
    Settings settings = gpipe_or_1f1b(TARGET_TORCH);
    Plan plan = plan_new(model->layer_count);
    int *stages = NEW(int, model->layer_count);
    stages[0] = 1;
    plan_set_stages(&plan, stages, 2);
    assert_true(target_check(TARGET_PIPEDREAM, model, &settings, &plan, 8, NULL));
    assert_false(target_check(TARGET_TORCH, model, &settings, &plan, 8, NULL));
    free(stages);
    plan_free(&plan);
    model_release(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_target_starts_from_its_default),
        cmocka_unit_test(layouts_are_read),
        cmocka_unit_test(a_long_layout_is_interleaved),
        cmocka_unit_test(bad_layouts_say_why),
        cmocka_unit_test(targets_and_exports_refuse_alike),
        cmocka_unit_test(allowed_cuts_are_exactly_those_that_pass),
        cmocka_unit_test(only_pipedream_takes_another_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
