/* The search over settings, and its bounds, against every plan of every combination. */
#include "support/support.h"

#include "framework/target.h"
#include "model/topological_sort.h"
#include "optimize/deal.h"
#include "optimize/prospect.h"
#include "optimize/search.h"
#include "predict/setup_build.h"
#include "read/read.h"

typedef struct {
    uint64_t seed;
    Model *model;
    Settings settings;
    bool held[SETTING_COUNT];
    Plan plan;
} SmallJob;

static int draw(SmallJob *job, int least, int most)
{
    return random_between(&job->seed, least, most);
}

/* One of the words. */
static void give(SmallJob *job, SettingId id, const char *words)
{
    Strings choices = strings_split(words, " ");
    assert_true(
        setting_set(&job->settings, id, choices.items[draw(job, 0, choices.count - 1)], NULL));
    strings_free(&choices);
    job->held[id] = true;
}

static void maybe_give(SmallJob *job, int one_in, SettingId id, const char *words)
{
    if (draw(job, 1, one_in) == 1)
        give(job, id, words);
}

static void draw_chain(SmallJob *job, int layers)
{
    Model *model = job->model = model_new();
    model->name = text_copy("chain");
    model->format = text_copy("profile");
    Tie *tie = draw(job, 0, 2) ? NULL : model_add_tie(model, "tie", 9e6);
    for (int i = 0; i < layers; i++) {
        Layer *layer = model_add_layer(model, label_of("n%d", i).text, "layer");
        layer->forward.ms = draw(job, 2, 6);
        layer->backward.ms = draw(job, 4, 12);
        layer->output_bytes = draw(job, 1, 9) * 1e6;
        layer->saved_bytes = draw(job, 20, 40) * 1e6;
        layer->parameter_bytes = draw(job, 9, 20) * 1e6;
        if (tie && draw(job, 0, 1))
            APPEND(tie->layers, tie->layer_count, i);
        if (i)
            model_add_edge(model, i - 1, i);
    }
    assert_true(model_finish(model, "chain", NULL));
}

static void draw_transformer(SmallJob *job, int layers)
{
    static const char *const families[] = {"llama", "gemma2", "deepseek_v3", "deepseek_v3"};
    Buffer config = {0};
    buffer_printf(&config, "{\"model_type\": \"%s\", ", families[draw(job, 0, 3)]);
    buffer_printf(&config, "\"first_k_dense_replace\": %d, ", draw(job, 0, 1));
    buffer_printf(&config, "\"intermediate_size\": %d, ", 512 << draw(job, 0, 3));
    buffer_printf(
        &config,
        "\"vocab_size\": %d, \"num_hidden_layers\": %d, \"hidden_size\": 1024, "
        "\"num_attention_heads\": 8, \"num_key_value_heads\": 4, \"n_routed_experts\": 4, "
        "\"num_experts_per_tok\": 2, \"moe_intermediate_size\": 1024}",
        1024 << draw(job, 0, 4), layers - 2);
    Document document;
    assert_true(
        read_document_text("config", keep(buffer_take(&config)), &job->settings, &document, NULL));
    job->model = model_retain(document.model);
    document_free(&document);
    give(job, SET_SEQ_LEN, "512 2048 8192");
    maybe_give(job, 2, SET_TARGET, "megatron megatron megatron torchtitan");
    maybe_give(job, 3, SET_GRAD_OVERLAP, "on");
    maybe_give(job, 4, SET_ATTENTION, "eager");
}

/* Its memory is a share of what one GPU would need for the whole. */
static SmallJob draw_job(uint64_t seed, int most_layers)
{
    SmallJob job = {.seed = seed, .settings = settings_default()};
    int layers = draw(&job, 4, most_layers);
    (draw(&job, 0, 3) ? draw_transformer : draw_chain)(&job, layers);
    job.plan = plan_new(layers);
    give(&job, SET_GPUS, "2 3 4 4");
    give(&job, SET_GLOBAL_BATCH, "2 4 6 8 12 24");
    give(&job, SET_RESERVE, "0");
    give(&job, SET_GPUS_PER_NODE, "1 2 4");
    give(&job, SET_INTER_BANDWIDTH, "1GB/s 10GB/s 100GB/s");
    maybe_give(&job, 5, SET_OVERLAP, "on off");
    Trial whole;
    assert_true(trial_predict(&whole, job.model, &job.settings, &job.plan, NULL));
    setting_give(&job.settings, SET_MEMORY, whole.peak_bytes * draw(&job, 30, 130) / 100);
    trial_free(&whole);
    return job;
}

static void job_free(SmallJob *job)
{
    model_release(job->model);
    settings_free(&job->settings);
    plan_free(&job->plan);
}

/* Of the plans in one shape that leave the headroom, and that the target takes. */
static double least_step_ms(const Setup *setup, int ranks, int replicas)
{
    int layers = setup->model->layer_count, *sizes = NEW(int, layers);
    Predictor predictor = {setup};
    Prediction prediction = {0};
    Plan plan = plan_new(layers);
    double least_ms = INFINITY;
    for (unsigned cuts = 0; cuts < 1u << (layers - 1); cuts++) {
        int stages = 0;
        for (int i = 0, first = 0; i < layers; i++)
            if (cuts >> i & 1 || i == layers - 1) {
                sizes[stages++] = i + 1 - first;
                first = i + 1;
            }
        if (stages != ranks * setup->settings.chunks)
            continue;
        plan_set_sizes(&plan, sizes, stages);
        plan_set_replicas(&plan, replicas);
        if (predict(&predictor, &plan, &prediction, NULL) && prediction.shortfall_bytes == 0 &&
            target_check(setup->settings.target, setup->model, &setup->settings, &plan,
                         prediction.microbatches, NULL))
            least_ms = fmin(least_ms, prediction.step_ms);
    }
    free(sizes);
    plan_free(&plan);
    prediction_free(&prediction);
    predictor_free(&predictor);
    return least_ms;
}

static void draw_settings(SmallJob *job, int ranks)
{
    bool megatron = job->settings.target == TARGET_MEGATRON;
    give(job, SET_SCHEDULE,
         megatron ? "1f1b interleaved"
                  : "gpipe 1f1b interleaved interleaved-zb zbv dualpipev serve");
    if (!schedule_table[job->settings.schedule].fixed_chunks)
        give(job, SET_CHUNKS, "1 2 2 3");
    give(job, SET_RECOMPUTE, "none selective full auto auto auto");
    maybe_give(job, 8, SET_RECOMPUTE_LAYERS, "1 2");
    give(job, SET_ZERO, "0 1 1 2 3");
    give(job, SET_GPUS, "12");
    if (ranks == 2 && !job->settings.target)
        maybe_give(job, 4, SET_GPU, "H100,A100-80 A100-80,H100");
    if (ranks == 2)
        maybe_give(job, 4, SET_CUT_BANDWIDTH, "1=1GB/s 1=900GB/s");
}

/* They must also be of use: most are close, and some show that nothing fits. */
static void bounds_hold_for_every_plan(void **state)
{
    int fitting = 0, close = 0, refuted = 0;
    for (int number = 0; number < more_cases(600); number++) {
        SmallJob job = draw_job(number, 10);
        int ranks = draw(&job, 1, 4), replicas = draw(&job, 1, 2);
        draw_settings(&job, ranks);
        Setup setup;
        assert_true(setup_build(&setup, job.model, &job.settings, NULL));
        if (ranks * setup.settings.chunks <= job.model->layer_count) {
            Outline outline = outline_of(&setup, &job.plan, true);
            Prospect prospect = prospect_of(&outline, ranks, replicas);
            double first_ms = 1000.0 * job.settings.global_batch / prospect.most_merit;
            double best_ms = least_step_ms(&setup, ranks, replicas);
            double bound_ms = deal_bound_ms(&outline, (Deal){ranks, replicas, first_ms, INFINITY});
            Deal just_above = {ranks, replicas, first_ms, best_ms * (1 + 1e-9)};
            if (isfinite(best_ms) && (bound_ms > just_above.high_ms || prospect.least_fill > 1 ||
                                      isinf(deal_bound_ms(&outline, just_above))))
                fail_test("case %d: a bound of %g ms, and a plan of %g", number, bound_ms, best_ms);
            fitting += isfinite(best_ms);
            close += isfinite(best_ms) && bound_ms > 0.95 * best_ms;
            refuted += isinf(bound_ms) && prospect.least_fill <= 1;
            outline_free(&outline);
        }
        setup_free(&setup);
        job_free(&job);
    }
    assert_true(fitting > more_cases(200) && 3 * close > fitting && refuted > more_cases(40));
}

/* The search's space has no ZeRO-3 in a pipeline that would gather for each micro-batch, and no
 * chunks on a single rank. */
static double least_of_shapes_ms(const SmallJob *job, const Settings *settings)
{
    Setup setup;
    double least_ms = INFINITY;
    if (!setup_build(&setup, job->model, settings, NULL))
        return least_ms;
    bool pipes = settings->zero < 3 || setup_engine(&setup)->keeps_gathered;
    int slots = settings->gpus / settings->tp / settings->cp;
    for (int ranks = 1 + (settings->chunks > 1); ranks <= (pipes ? slots : MIN(1, slots)); ranks++)
        for (int replicas = 1; ranks * replicas <= slots; replicas++)
            least_ms = fmin(least_ms, least_step_ms(&setup, ranks, replicas));
    setup_free(&setup);
    return least_ms;
}

typedef struct {
    SettingId id;
    int least, most;
} Axis;

static const Axis AXES[] = {{SET_TP, 1, 4},
                            {SET_CP, 1, 4},
                            {SET_EP, 1, 4},
                            {SET_ZERO, 0, 3},
                            {SET_MICROBATCH_SIZE, 1, 24},
                            {SET_RECOMPUTE, RECOMPUTE_NONE, RECOMPUTE_AUTO},
                            {SET_SCHEDULE, SCHEDULE_GPIPE, SCHEDULE_DUALPIPEV},
                            {SET_CHUNKS, 1, 3}};

static double least_of_all_ms(const SmallJob *job, Settings settings, const Axis *axis)
{
    if (axis == AXES + COUNT_OF(AXES))
        return least_of_shapes_ms(job, &settings);
    if (job->held[axis->id])
        return least_of_all_ms(job, settings, axis + 1);
    double least_ms = INFINITY;
    for (int value = axis->least; value <= axis->most; value++) {
        setting_give(&settings, axis->id, value);
        if (settings.global_batch % MAX(1, settings.microbatch_size) == 0 &&
            settings.tp * settings.cp <= settings.gpus && (settings.cp != 3 || settings.gpus == 3))
            least_ms = fmin(least_ms, least_of_all_ms(job, settings, axis + 1));
    }
    return least_ms;
}

/* All but three of these are held, or the enumeration would take long. */
static void hold_some(SmallJob *job)
{
    int first = draw(job, 0, 5), second = draw(job, 0, 5), third = draw(job, 0, 5);
    unsigned needs = job->model->traits;
    for (int i = 0; i < 6; i++) {
        const Setting *setting = &setting_table[AXES[i].id];
        bool applies = !(setting->needs & ~(needs | TRAINS)) &&
                       (AXES[i].id != SET_MICROBATCH_SIZE || needs & COUNTS_TOKENS);
        if (!applies || (i != first && i != second && i != third))
            give(job, AXES[i].id,
                 AXES[i].id == SET_RECOMPUTE ? "none full"
                 : AXES[i].least             ? "1"
                                             : "0");
    }
}

/* It may give up 1% for a simpler plan; but its bound is the best there is, so it has found that.
 */
static void the_search_equals_trying_everything(void **state)
{
    int fitting = 0;
    for (int number = 0; number < more_cases(12); number++) {
        SmallJob job = draw_job(1000000 + number, 7);
        hold_some(&job);
        Trial now;
        assert_true(trial_predict(&now, job.model, &job.settings, &job.plan, NULL));
        Request request = {.model = job.model,
                           .settings = &now.settings,
                           .start = &now.plan,
                           .time_limit_s = 3600};
        Trials found = trials_search(&request, &now, job.held);
        double best_ms = least_of_all_ms(&job, job.settings, AXES);
        const Trial *first =
            found.count && found.items->fits && !found.items->tight ? found.items : NULL;
        if (first ? first->step_ms < best_ms * (1 - 1e-9) || 0.99 * first->step_ms > best_ms ||
                        !(fabs(first->outcome.lower_bound_ms / best_ms - 1) < 1e-8)
                  : isfinite(best_ms))
            fail_test("case %d: %g ms with a bound of %g, and a plan of %g", number,
                      first ? first->step_ms : NAN, first ? first->outcome.lower_bound_ms : NAN,
                      best_ms);
        assert_false(found.cut_short);
        fitting += first != NULL;
        trials_free(&found);
        trial_free(&now);
        job_free(&job);
    }
    assert_true(fitting > more_cases(6));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bounds_hold_for_every_plan),
        cmocka_unit_test(the_search_equals_trying_everything),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
