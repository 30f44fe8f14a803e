/* Stages, cuts and layers with settings of their own, and the figures that show why. */
#include "support/support.h"

#define LLAMA "example:llama3-8b --memory 900GB "
#define HEADING "name,forward_ms,backward_ms,output_bytes,parameter_bytes,inputs\n"

/* a feeds b and c, and d joins them. */
static const char *diamond(void)
{
    return scratch("diamond.csv", HEADING "a,1,2,1000000,4000000,\nb,3,6,2000000,8000000,a\n"
                                          "c,5,10,3000000,0,a\nd,7,14,0,16000000,b c\n");
}

static const char *stages_of(const Json *json)
{
    Buffer text = {0};
    for (int i = 0; i < json_count(at(json, "layers")); i++)
        buffer_printf(&text, "%s%.0f ", at(json, "layers.%d.name", i)->string,
                      number_at(json, "layers.%d.stage", i));
    return keep(buffer_take(&text));
}

static void assert_same_stage(const Json *found, const Json *expected, int stage)
{
    static const char *const paths[] = {"stages.%d.compute_ms", "stages.%d.collective_ms",
                                        "ranks.%d.memory.total", "ranks.%d.memory.capacity"};
    for (int i = 0; i < COUNT_OF(paths); i++)
        assert_close(number_at(found, paths[i], stage), number_at(expected, paths[i], stage));
}

static void a_stage_costs_what_it_would_in_its_own_cluster(void **state)
{
    static const char *const jobs[] = {"example:llama3-8b --tp 2 --stages 3",
                                       "example:vgg19 --profile-gpu V100-16 --stages 3"};
    for (int i = 0; i < COUNT_OF(jobs); i++) {
        const Json *mixed = run_json("%s --gpu H100,L40S,H100", jobs[i]);
        const Json *slow = run_json("%s --gpu L40S", jobs[i]),
                   *fast = run_json("%s --gpu H100", jobs[i]);
        assert_same_stage(mixed, fast, 0);
        assert_same_stage(mixed, slow, 1);
        assert_same_stage(mixed, fast, 2);
        assert_true(number_at(slow, "stages.1.compute_ms") >
                    1.5 * number_at(fast, "stages.1.compute_ms"));
        assert_same_stage(run_json("%s --gpu H100 -c 'gpu 1 L40S'", jobs[i]), slow, 1);
    }
}

static void a_slower_stage_gets_fewer_layers(void **state)
{
    const Json *json = run_json(LLAMA "--gpu H100,L40S --balance");
    assert_true(number_at(json, "stages.0.layers") > 2 * number_at(json, "stages.1.layers"));
}

static void each_stage_recomputes_on_its_own(void **state)
{
    const Json *none = run_json(LLAMA "--stages 2"),
               *full = run_json(LLAMA "--stages 2 --recompute full");
    const Json *mixed = run_json(LLAMA "--recompute full,none");
    assert_same_stage(mixed, full, 0);
    assert_same_stage(mixed, none, 1);

    const Json *some = run_json(LLAMA "--recompute full --recompute-layers 4,0");
    double before_ms = number_at(none, "stages.0.compute_ms");
    assert_close(number_at(some, "stages.0.compute_ms") - before_ms,
                 (number_at(full, "stages.0.compute_ms") - before_ms) * 4 / 16);
    assert_close(number_at(some, "layers.4.saved_bytes"), number_at(full, "layers.4.saved_bytes"));
    assert_close(number_at(some, "layers.5.saved_bytes"), number_at(none, "layers.5.saved_bytes"));
    assert_same_stage(some, none, 1);
}

static void serving_recomputes_nothing(void **state)
{
    const char *job = keep(text_format("%s --split 2,2 --schedule serve", diamond()));
    assert_close(number_at(run_json("%s --recompute full", job), "ranks.1.memory.activations"),
                 number_at(run_json("%s", job), "ranks.1.memory.activations"));
}

static void a_cut_and_a_rank_have_their_own_hardware(void **state)
{
    const Json *json = run_json("%s --split 1,2,1 --bandwidth 1GB/s --cut-bandwidth 2=10MB/s "
                                "--memory 2GB,-,1GB",
                                diamond());
    assert_close(number_at(json, "stages.0.send_ms"), 1);
    assert_close(number_at(json, "stages.1.send_ms"), 500);
    assert_close(number_at(json, "ranks.0.memory.capacity"), 2e9);
    assert_close(number_at(json, "ranks.1.memory.capacity"), 80 * pow(2, 30));
    assert_contains(at(json, "prediction.misfit")->string, "stage 2");
}

static void lists_must_match_the_plan(void **state)
{
    assert_refused(run(LLAMA "--stages 3 --gpu H100,L40S"), 2, "gpu");
    assert_refused(run(LLAMA "--split 17,17 --recompute full,none,full"), 2, "recompute");
    assert_refused(run(LLAMA "--gpu H100,H1000"), 2, "H1000");
    assert_refused(run(LLAMA "--cut-bandwidth 0=1GB/s"), 2, "cut-bandwidth");
    assert_refused(run(LLAMA "--freeze nothing"), 2, "nothing");
    assert_refused(run(LLAMA "--scale attention"), 2, "LAYER=X");
}

static void frozen_layers_have_no_state_and_the_first_no_backward(void **state)
{
    const char *job = keep(text_format("%s --split 2,2 --optimizer adam", diamond()));
    const Json *json = run_json("%s --freeze a,b", job);
    assert_close(number_at(json, "model.trained_parameters"), 4e6);
    assert_close(number_at(json, "stages.0.compute_ms"), 1 + 3);
    assert_close(number_at(json, "stages.1.compute_ms"), 5 + 7 + 14);
    assert_close(number_at(json, "ranks.0.memory.weights"), 12e6);
    assert_close(number_at(json, "ranks.0.memory.gradients"), 0);
    assert_close(number_at(json, "ranks.0.memory.optimizer"), 0);
    assert_close(number_at(json, "ranks.0.memory.activations"), 0);

    json = run_json("%s --freeze d", job); /* gradients still pass through it */
    assert_close(number_at(json, "layers.3.backward_ms"), 7);
    assert_close(number_at(json, "ranks.1.memory.optimizer"), 0);
    assert_close(number_at(run_json("%s --freeze d -c 'freeze d'", job), "layers.3.backward_ms"),
                 14);

    json = run_json(LLAMA "--freeze 'embedding,block*'");
    assert_close(number_at(json, "model.trained_parameters"), 128256.0 * 4096 + 4096);
    assert_close(number_at(json, "layers.32.backward_ms"), 0);
}

static void scaling_changes_only_what_it_names(void **state)
{
    const Json *plain = run_json(LLAMA "--tp 2"),
               *json = run_json(LLAMA "--tp 2 --scale attention=0.5,head=2");
    assert_string_equal(at(json, "layers.1.parts.0.name")->string, "attention");
    for (int part = 0; part < 3; part++)
        assert_close(number_at(json, "layers.1.parts.%d.backward_ms", part),
                     number_at(plain, "layers.1.parts.%d.backward_ms", part) * (part ? 1 : 0.5));
    assert_close(number_at(json, "layers.33.forward_ms"),
                 2 * number_at(plain, "layers.33.forward_ms"));
    assert_close(number_at(run_json("%s --stages 1 --scale c=3", diamond()), "stages.0.compute_ms"),
                 48 + 30);
}

static void a_layer_moves_with_only_what_it_must(void **state)
{
    assert_string_equal(stages_of(run_json("%s --split 3,1 -c 'assign b 1'", diamond())),
                        "a0 c0 b1 d1 ");
    assert_string_equal(stages_of(run_json("%s --split 1,3 --assign c=0", diamond())),
                        "a0 c0 b1 d1 ");
    assert_string_equal(stages_of(run_json("%s --split 3,1 -c 'assign b 1' -c undo", diamond())),
                        "a0 b0 c0 d1 ");
    assert_refused(run("%s --split 3,1 -c 'assign a 1'", diamond()), 2, "stage 0");
}

static void balance_keeps_ranks_and_replicas(void **state)
{
    const Json *json =
        run_json("example:vgg19 --split 20,3,2 --replicas 1,3,2 --gpus 9 -c balance");
    assert_string_equal(at(json, "settings.replicas")->string, "1,3,2");
    assert_true(number_at(json, "prediction.gain") > 3);

    json = run_json("example:resnet18 --gpus 4 --optimize");
    assert_int_equal(json_count(at(json, "stages")), 1);
    const Json *piped = run_json("example:resnet18 --gpus 4 -c 'optimize pipeline'");
    assert_true(json_count(at(piped, "stages")) > 1);
    double behind =
        1 - number_at(json, "prediction.period_ms") / number_at(piped, "prediction.period_ms");
    const char *report = run("example:resnet18 --gpus 4 --optimize").out;
    assert_contains(report, "no pipeline is best");
    assert_contains(report, keep(text_format("%.*f%%", behind < 0.0995, 100 * behind)));
}

static void a_new_profile_keeps_the_cuts(void **state)
{
    const char *again =
        scratch("again.csv", HEADING "a,9,2,1,1,\nc,5,9,3,0,a\nb,3,6,2,8,a\nd,7,1,0,1,b c\n");
    const Json *json = run_json("%s --split 2,2 --scale d=2 -c 'open %s'", diamond(), again);
    assert_string_equal(stages_of(json), "a0 b0 c1 d1 ");
    assert_close(number_at(json, "stages.1.compute_ms"), 14 + 2 * 8);
    json = run_json("%s --split 2,2 -c 'open example:vgg19'", diamond());
    assert_int_equal(json_count(at(json, "layers")), 25);
}

static void communication_is_named(void **state)
{
    const Json *json = run_json(LLAMA "--tp 8 --stages 1 --bandwidth 1GB/s");
    assert_string_equal(at(json, "prediction.limit")->string, "stage 0 tp communication");
    double share =
        number_at(json, "stages.0.collective_ms") / number_at(json, "stages.0.compute_ms");
    assert_true(share > 0.95 && share < 1);
    assert_null(strstr(run(LLAMA "--tp 8 --stages 1 --bandwidth 1GB/s").out, "compute 100%"));
    assert_close(number_at(run_json(LLAMA "--stages 1"), "stages.0.collective_ms"), 0);
}

static void mfu_counts_no_recomputation(void **state)
{
    const Json *json = run_json(LLAMA "--gpu A100-80 --stages 2 --recompute full");
    double samples_per_s = number_at(json, "prediction.samples_per_s");
    assert_close(number_at(json, "prediction.tokens_per_s"), 2048 * samples_per_s);
    assert_close(number_at(json, "prediction.mfu"),
                 3 * number_at(json, "model.forward_flops") * samples_per_s / (2 * 312e12));
    assert_true(isnan(number_at(run_json("example:vgg19"), "prediction.mfu")));
}

static void a_setting_without_effect_is_said_to_have_none(void **state)
{
    assert_contains(warnings_of(run_json("example:vgg19 --seq-len 512")), "seq-len has no effect");
    assert_contains(warnings_of(run_json(LLAMA "--recompute-layers 2")),
                    "recompute-layers has no effect");
    assert_string_equal(warnings_of(run_json(LLAMA "--seq-len 512")), "");
}

static void exports_carry_what_they_can_and_name_the_rest(void **state)
{
    Run result = run(
        LLAMA
        "--stages 2 --recompute full --recompute-layers 3 --freeze embedding --export megatron");
    assert_contains(result.out, "--recompute-method block");
    assert_contains(result.out, "--recompute-num-layers 3");
    assert_contains(result.err, "freeze");
}

static const char *random_job(uint64_t *seed, const char **file)
{
    static const char *const shared_options[] = {"--gpu H100,T4,L40S",
                                                 "--memory 9GB,-,700GB",
                                                 "--recompute none,full,full",
                                                 "--recompute-layers 1,0,2",
                                                 "--cut-bandwidth 2=3GB/s",
                                                 "--bandwidth 10Gb/s",
                                                 "--zero 1",
                                                 "--replicas 2",
                                                 "--schedule 2bw",
                                                 "--precision fp16",
                                                 "--global-batch 48",
                                                 "-c 'move 1 +1'",
                                                 "-c 'gpu 2 H200'",
                                                 "-c 'recompute 0 1'",
                                                 "-c 'link 1 1GB/s'",
                                                 "-c freeze",
                                                 "-c 'scale 0.5'",
                                                 "-c pin"};
    static const char *const llama_options[] = {"--tp 2", "--scale 'block1*.mlp=2'",
                                                "--freeze attention", "--seq-len 512"};
    static const char *const graph_options[] = {"-c 'assign node20 +1'", "--profile-gpu T4",
                                                "--freeze 'BatchNorm*'", "-c balance"};
    static const char *const training_options[] = {"--zero 3",
                                                   "--cp 2",
                                                   "--mtp 1",
                                                   "--lora-rank 8",
                                                   "--offload-layers 2",
                                                   "--engine nanotron",
                                                   "--engine torchtitan",
                                                   "--compile on",
                                                   "--grad-precision bf16",
                                                   "--loss-chunks 4",
                                                   "--tokens 1.5T"};
    bool llama = random_between(seed, 0, 1);
    *file = llama ? "example:llama3-8b" : "example:resnet18";
    Buffer text = {0};
    buffer_puts(&text, "--stages 3 --time-limit 0.05");
    for (int i = 0; i < COUNT_OF(shared_options); i++)
        if (random_between(seed, 0, 3) == 0)
            buffer_printf(&text, " %s", shared_options[i]);
    for (int i = 0; i < COUNT_OF(llama_options); i++)
        if (random_between(seed, 0, 1))
            buffer_printf(&text, " %s", llama ? llama_options[i] : graph_options[i]);
    for (int i = 0; llama && i < COUNT_OF(training_options); i++)
        if (random_between(seed, 0, 3) == 0)
            buffer_printf(&text, " %s", training_options[i]);
    return keep(buffer_take(&text));
}

static void assert_same_result(const Json *found, const Json *expected)
{
    assert_string_equal(stages_of(found), stages_of(expected));
    assert_close(number_at(found, "prediction.samples_per_s"),
                 number_at(expected, "prediction.samples_per_s"));
    for (int stage = 0; stage < 3; stage++)
        assert_same_stage(found, expected, stage);
}

static void assert_parts_add_up(const Json *layer)
{
    static const char *const fields[] = {"forward_ms", "backward_ms", "saved_bytes",
                                         "parameter_bytes"};
    for (int i = 0; i < COUNT_OF(fields); i++)
        assert_close(sum_of(layer, "parts", fields[i]), number_at(layer, "%s", fields[i]));
}

static void arguments_and_saved_plans_give_the_result_again(void **state)
{
    uint64_t seed = 1;
    const char *saved = scratch("saved.json", NULL);
    for (int i = 0; i < 60; i++) {
        const char *file, *job = random_job(&seed, &file);
        const Json *json = run_json("%s %s -c 'write %s'", file, job, saved);
        assert_same_result(run_json("%s %s", file, at(json, "arguments")->string), json);
        assert_same_result(run_json("%s", saved), json);
        for (int layer = 0; layer < json_count(at(json, "layers")); layer++)
            assert_parts_add_up(at(json, "layers.%d", layer));

        json = run_json("%s -c 'unset freeze' -c 'unset gpu' -c 'even 3'", saved);
        assert_same_result(run_json("%s %s", saved, at(json, "arguments")->string), json);
    }
}

static void a_plan_saved_with_what_ifs_opens(void **state)
{
    const Json *json = run_json("%s", fixture("what-ifs-format-1.json"));
    assert_same_result(
        json, run_json("example:llama3-8b --tp 2 --split 9,12,13 --gpu H100,L40S,H100 "
                       "--memory 70GB,-,- --recompute full,none,none --recompute-layers 2,-,- "
                       "--cut-bandwidth 2=5GB/s --freeze embedding --scale attention=0.5"));
}

static void lora_writes_nothing_into_freeze(void **state)
{
    const Json *json = run_json("example:llama3-8b --lora-rank 8 -c 'goto block 3' -c freeze");
    const Json *plain = run_json("example:llama3-8b -c 'goto block 3' -c freeze");
    assert_string_equal(at(json, "settings.freeze")->string, at(plain, "settings.freeze")->string);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stage_costs_what_it_would_in_its_own_cluster),
        cmocka_unit_test(a_slower_stage_gets_fewer_layers),
        cmocka_unit_test(each_stage_recomputes_on_its_own),
        cmocka_unit_test(serving_recomputes_nothing),
        cmocka_unit_test(a_cut_and_a_rank_have_their_own_hardware),
        cmocka_unit_test(lists_must_match_the_plan),
        cmocka_unit_test(frozen_layers_have_no_state_and_the_first_no_backward),
        cmocka_unit_test(scaling_changes_only_what_it_names),
        cmocka_unit_test(a_layer_moves_with_only_what_it_must),
        cmocka_unit_test(balance_keeps_ranks_and_replicas),
        cmocka_unit_test(a_new_profile_keeps_the_cuts),
        cmocka_unit_test(communication_is_named),
        cmocka_unit_test(mfu_counts_no_recomputation),
        cmocka_unit_test(a_setting_without_effect_is_said_to_have_none),
        cmocka_unit_test(exports_carry_what_they_can_and_name_the_rest),
        cmocka_unit_test(arguments_and_saved_plans_give_the_result_again),
        cmocka_unit_test(a_plan_saved_with_what_ifs_opens),
        cmocka_unit_test(lora_writes_nothing_into_freeze),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
