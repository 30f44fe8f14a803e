/* The optimizer against every plan there is, on small random models. */
#include "support/support.h"

#include "model/topological_sort.h"
#include "optimize/boxes.h"
#include "optimize/contenders.h"
#include "optimize/lattice_graph.h"
#include "optimize/optimize.h"
#include "read/read.h"

enum { MOST_LAYERS = 7, TRANSFORMERS = 1, WHAT_IFS = 2, SHARDING = 4, AUTO = 8 };

typedef struct {
    uint64_t seed;
    Model *model;
    Settings settings;
    Plan start, plan;
    Predictor predictor;
    int stages[MOST_LAYERS];
    bool balances, needs_pipeline;
    double best_ms;
    int best_gpus;
} Case;

static int pick(Case *c, int least, int most)
{
    return random_between(&c->seed, least, most);
}

static void set(Case *c, const char *name, const char *format, int value)
{
    SettingId id;
    assert_true(setting_find(name, &id, NULL));
    assert_true(setting_set(&c->settings, id, keep(text_format(format, value)), NULL));
}

static void make_model(Case *c, bool chain)
{
    Model *model = c->model = model_new();
    model->name = text_copy("random");
    model->format = text_copy("profile");
    for (int i = 0, count = pick(c, 2, MOST_LAYERS - !chain); i < count; i++) {
        int busy = pick(c, 0, 5) > 0;
        Layer *layer = model_add_layer(model, label_of("n%d", i).text, "layer");
        layer->forward.ms = busy * pick(c, 1, 9);
        layer->backward.ms = busy * pick(c, 1, 19);
        layer->output_bytes = pick(c, 0, 20) * 1e6;
        layer->parameter_bytes = busy * pick(c, 0, 1) * pick(c, 1, 40) * 1e6;
        layer->saved_bytes = busy * pick(c, 0, 40) * 1e6;
        for (int from = 0; from < i; from++)
            if (chain ? from == i - 1 : pick(c, 0, 2) == 0)
                model_add_edge(model, from, i);
    }
    for (int t = pick(c, -2, 2); t > 0; t--) {
        Tie *tie = model_add_tie(model, "tie", pick(c, 1, 40) * 1e6);
        for (int i = 0; i < model->layer_count; i++)
            if (pick(c, 0, 1)) {
                APPEND(tie->layers, tie->layer_count, i);
                model->layers[i].parameter_bytes += tie->bytes;
            }
    }
    assert_true(model_finish(model, "random", NULL));
}

/* Small enough for the memories and links below to matter. */
static void make_transformer(Case *c)
{
    static const char *const types[] = {"llama", "gpt2", "gemma2", "deepseek_v3"};
    int type = pick(c, 0, COUNT_OF(types) - 1), blocks = pick(c, 1, MOST_LAYERS - 2);
    int width = 256 * pick(c, 1, 6), vocabulary = pick(c, 1000, 30000);
    const char *config = keep(text_format(
        "{\"model_type\": \"%s\", \"num_hidden_layers\": %d, \"hidden_size\": 256, "
        "\"num_attention_heads\": 4, \"num_key_value_heads\": 2, \"intermediate_size\": %d, "
        "\"vocab_size\": %d, \"sliding_window\": 128, \"n_routed_experts\": 4, "
        "\"num_experts_per_tok\": 2, \"moe_intermediate_size\": 512, \"first_k_dense_replace\": 1}",
        types[type], blocks, width, vocabulary));
    Document document;
    assert_true(read_document_text("random", config, &c->settings, &document, NULL));
    c->model = model_retain(document.model);
    document_free(&document);
    set(c, "seq-len", "%d", 128 << pick(c, 0, 4));
    set(c, "tp", "%d", pick(c, 0, 3) ? 1 : 2);
    set(c, "ep", "%d", type == 3 && blocks > 1 ? pick(c, 1, 2) : 1);
    set(c, "zero", "%d", pick(c, 0, 1));
    setting_give(&c->settings, SET_ATTENTION, pick(c, 0, 1));
    setting_give(&c->settings, SET_RECOMPUTE, pick(c, 0, 1));
}

static void make_hardware(Case *c)
{
    set(c, "gpus", "%d", pick(c, 1, 5));
    set(c, "reserve", "%d", 0);
    if (pick(c, 0, 1))
        set(c, "memory", "%dMB", pick(c, 80, 500));
    int network = pick(c, 0, 3);
    if (network < 2) {
        set(c, "bandwidth", "%dMB/s", pick(c, 300, 9000));
        return;
    }
    set(c, "intra-bandwidth", "%dGB/s", pick(c, 2, 20));
    set(c, "inter-bandwidth", "%dGB/s", pick(c, 2, 9));
    set(c, "gpus-per-node", "%d", pick(c, 2, 4));
    if (network == 2)
        return;
    set(c, "hardware", "mixed%d", 0);
    setting_set(&c->settings, SET_HARDWARE_TEXT,
                "[node]\ngpu=T4\ngpus=2\nmemory=300MB\n[node]\ngpu=V100-16\ngpus=2\ncount=2\n",
                NULL);
}

static void make_limits(Case *c)
{
    int count = c->model->layer_count, chunks = MAX(1, c->settings.chunks);
    c->start = plan_new(count);
    if (pick(c, 0, 3) == 0)
        set(c, "stages", "%d", pick(c, 1, MAX(1, MIN(count / chunks, c->settings.gpus))));
    if (pick(c, 0, 3) == 0)
        setting_give(&c->settings, SET_STRAIGHT, 1);
    if (pick(c, 0, 4) == 0)
        c->start.pinned[pick(c, 1, count - 1)] = true;
    if (pick(c, 0, 4) == 0)
        c->start.forbidden[pick(c, 0, count - 1)] = true;
    if (pick(c, 0, 3) == 0)
        set(c, "recompute", "full%.0d", 0);
    setting_give(&c->settings, SET_OVERLAP, pick(c, 0, 1));
}

static void set_list(Case *c, SettingId id, int count, const char *words)
{
    Strings choices = strings_split(words, " ");
    Buffer list = {0};
    for (int i = 0; i < count; i++)
        buffer_printf(&list, "%s%s", i ? "," : "", choices.items[pick(c, 0, choices.count - 1)]);
    assert_true(setting_set(&c->settings, id, list.data, NULL));
    buffer_free(&list);
    strings_free(&choices);
}

static void set_for_a_layer(Case *c, SettingId id, const char *value)
{
    const char *layer = c->model->layers[pick(c, 0, c->model->layer_count - 1)].id;
    assert_true(setting_set(&c->settings, id, keep(text_format("%s%s", layer, value)), NULL));
}

static void make_what_ifs(Case *c)
{
    int chunks = c->settings.chunks, most = MIN(c->model->layer_count / chunks, c->settings.gpus);
    int ranks = c->settings.stages ? c->settings.stages : pick(c, 1, MAX(1, most));
    if (pick(c, 0, 1) && !c->settings.hardware) {
        set_list(c, SET_GPU, ranks, "T4 H100 V100-16");
        set(c, "profile-gpu", "V100-%d", 16);
    }
    if (pick(c, 0, 2) == 0)
        set_list(c, SET_MEMORY, ranks, "120MB 250MB 500MB 9GB");
    if (pick(c, 0, 1))
        set_list(c, SET_RECOMPUTE, pick(c, 0, 2) ? ranks * chunks : 1, "none full full");
    if (pick(c, 0, 1))
        set_list(c, SET_RECOMPUTE_LAYERS, pick(c, 0, 1) ? ranks * chunks : 1, "0 1 2");
    if (pick(c, 0, 1) && ranks * chunks > 1) {
        int cut = pick(c, 1, ranks * chunks - 1);
        set(c, "cut-bandwidth", pick(c, 0, 1) ? "%d=200MB/s" : "%d=900GB/s", cut);
        set(c, "stages", "%d", ranks);
    }
    if (pick(c, 0, 2) == 0)
        set_for_a_layer(c, SET_FREEZE, "");
    if (pick(c, 0, 2) == 0)
        set_for_a_layer(c, SET_SCALE, pick(c, 0, 1) ? "=0.25" : "=3");
    c->needs_pipeline = pick(c, 0, 5) == 0;
    c->balances = !c->needs_pipeline && ranks <= most && pick(c, 0, 2) == 0;
    if (!c->balances)
        return;
    plan_set_even(&c->start, c->model, ranks * chunks);
    bool uniform = c->settings.schedule > SCHEDULE_2BW || pick(c, 0, 1);
    int spare = c->settings.straight ? 1 : MAX(1, c->settings.gpus / ranks / c->settings.tp);
    plan_set_replicas(&c->start, pick(c, 1, spare));
    c->start.replicas[0] = uniform ? c->start.replicas[0] : pick(c, 1, spare);
}

static void make_sharding(Case *c)
{
    set(c, "zero", "%d", pick(c, 0, 3));
    set(c, "headroom", "%d", 10 * pick(c, 0, 2));
    setting_give(&c->settings, SET_GRAD_OVERLAP, pick(c, 0, 1));
    if (pick(c, 0, 2) == 0)
        set(c, "offload-layers", "%d", pick(c, 1, 2));
    if (c->settings.gpus > 3 && pick(c, 0, 3) == 0)
        set(c, "shard-group", "%d", 2);
    if (!(c->model->traits & CAN_SHARD))
        return;
    setting_give(&c->settings, SET_ENGINE, pick(c, 0, ENGINE_COUNT - 1));
    setting_give(&c->settings, SET_COMM_OVERLAP, pick(c, 0, 1));
    set(c, "cp", "%d", c->settings.gpus > 3 && pick(c, 0, 2) == 0 ? 2 : 1);
    set(c, "mtp", "%d", pick(c, 0, 3) == 0);
    set(c, "lora-rank", "%d", pick(c, 0, 3) ? 0 : 8);
    if (pick(c, 0, 1))
        setting_unset(&c->settings, SET_RESERVE);
    if (!setting_given(&c->settings, SET_RESERVE) && c->settings.memory_bytes)
        setting_give(&c->settings, SET_MEMORY, c->settings.memory_bytes + 1.3e9);
}

static bool has_wanted_shape(const Case *c, int ranks)
{
    if (c->balances)
        return c->plan.stage_count == c->start.stage_count &&
               memcmp(c->plan.replicas, c->start.replicas, c->plan.stage_count * sizeof(int)) == 0;
    return (!c->settings.stages || ranks == c->settings.stages) &&
           (!c->needs_pipeline || ranks > 1);
}

static bool keeps_marks(const Case *c)
{
    for (int i = 0; i < c->model->layer_count; i++) {
        int partner = plan_partner(c->model, i);
        if (c->start.forbidden[i] && partner >= 0 && c->stages[i] != c->stages[partner])
            return false;
        for (int before = 0; c->start.pinned[i] && before < i; before++)
            for (int after = i; after < c->model->layer_count; after++)
                if (c->stages[before] >= c->stages[after])
                    return false;
    }
    return true;
}

static void try_replicas(Case *c, int stage)
{
    if (stage < c->plan.stage_count) {
        for (int r = 1; r <= (c->settings.straight ? 1 : c->settings.gpus); r++) {
            c->plan.replicas[stage] = r;
            if (plan_gpus(&c->predictor.setup->settings, &c->plan) <= c->settings.gpus)
                try_replicas(c, stage + 1);
        }
        c->plan.replicas[stage] = 1;
        return;
    }
    Prediction prediction = {0};
    if (predict(&c->predictor, &c->plan, &prediction, NULL) && prediction.fits &&
        !prediction.tight && has_wanted_shape(c, prediction.rank_count)) {
        double ms = prediction_cost_ms(&prediction);
        if (ms < c->best_ms * (1 - 1e-11) ||
            (ms <= c->best_ms * (1 + 1e-11) && prediction.gpus < c->best_gpus)) {
            c->best_ms = ms;
            c->best_gpus = prediction.gpus;
        }
    }
    prediction_free(&prediction);
}

static void try_stages(Case *c, int layer, int stage_count)
{
    const Model *model = c->model;
    if (layer < model->layer_count) {
        int earliest = 0;
        for (int e = model->producers.first[layer]; e < model->producers.first[layer + 1]; e++)
            earliest = MAX(earliest, c->stages[model->producers.layers[e]]);
        for (c->stages[layer] = earliest; c->stages[layer] < stage_count; c->stages[layer]++)
            try_stages(c, layer + 1, stage_count);
        return;
    }
    c->plan = plan_new(model->layer_count);
    plan_set_stages(&c->plan, c->stages, stage_count);
    bool filled = true;
    for (int s = 0; s < stage_count; s++)
        filled &= plan_stage_size(&c->plan, s) > 0;
    if (filled && keeps_marks(c))
        try_replicas(c, 0);
    plan_free(&c->plan);
}

/* The least bound of all shapes, when the plan to beat is a poor one. No other method hides a wrong
 * bound here by finding the best plan first. */
static double refute_alone(Problem *problem, double poor_ms, bool boxes)
{
    problem->score = (Score){.cost = poor_ms, .gpus = INT_MAX};
    problem->deadline_s = INFINITY;
    Contenders all = contenders_list(problem, problem->base.layer_count);
    CutPoints points = cut_points_new(problem);
    Lattice lattice;
    assert_true(lattice_of_all(&lattice, problem, (Reach){.share = 1}));
    cut_points_list(&points, &lattice);
    if (boxes && problem->is_chain)
        boxes_of_chain(&points);
    else if (boxes)
        boxes_of_graph(&points, problem);
    double least_ms = INFINITY;
    for (Contender *own = all.items; own < all.items + all.count; own++) {
        Pipeline pipeline;
        if (!pipeline_build(&pipeline, problem, own->ranks, own->replicas))
            continue;
        if (pipeline.stage_count > 1)
            least_ms = fmin(least_ms, pipeline_refute(&pipeline, &points, &own->refutation, 0,
                                                      boxes ? 2e4 : 1e8));
        pipeline_free(&pipeline);
    }
    cut_points_free(&points);
    lattice_free(&lattice);
    contenders_free(&all);
    return fmin(least_ms, problem->score.cost);
}

static int allotted_cases;

/* Likewise by the ranks' portions, or NAN if they do not apply to every shape. */
static double allot_alone(Problem *problem, double poor_ms)
{
    problem->score = (Score){.cost = poor_ms, .gpus = INT_MAX};
    problem->deadline_s = INFINITY;
    Contenders all = contenders_list(problem, problem->base.layer_count);
    bool applies = true;
    for (Contender *own = all.items; own < all.items + all.count; own++) {
        Pipeline pipeline;
        if (!pipeline_build(&pipeline, problem, own->ranks, own->replicas))
            continue;
        if (pipeline.stage_count > 1 && (applies &= allotment_begin(&own->allotment, &pipeline)))
            assert_true(isinf(allotment_go_on(&own->allotment, &pipeline, 0, INFINITY)));
        pipeline_free(&pipeline);
    }
    contenders_free(&all);
    allotted_cases += applies;
    return applies ? problem->score.cost : NAN;
}

static void check_allotment(Case *c, Request request, int number)
{
    Problem problem;
    assert_true(problem_begin(&problem, &request, NULL));
    double ms =
        allot_alone(&problem, pick(c, 0, 3) ? c->best_ms * (1 + pick(c, 1, 20) / 20.0) : INFINITY);
    if (fabs(ms - c->best_ms) > 1e-8 * c->best_ms)
        fail_test("case %d: allotted in %.9g ms, but the best plan takes %.9g", number, ms,
                  c->best_ms);
    problem_free(&problem);
}

static void check_bounds(Case *c, Request request, int number)
{
    for (int boxes = 0; boxes <= 1; boxes++) {
        Problem problem;
        request.time_limit_s = 1e-6 * pick(c, 1, 12); /* so that the regions are few and wide */
        assert_true(problem_begin(&problem, &request, NULL));
        double ms = refute_alone(&problem, c->best_ms * (1 + pick(c, 1, 20) / 50.0), boxes);
        if (ms > c->best_ms * (1 + 1e-8) || (!boxes && ms < c->best_ms * (1 - 1e-8)))
            fail_test("case %d: the bound of its %s is %.9g ms, but the best plan takes %.9g",
                      number, boxes ? "boxes" : "points", ms, c->best_ms);
        problem_free(&problem);
    }
}

/* Returns whether some plan fits. */
static bool check_case(Case *c, int number)
{
    Setup setup;
    assert_true(setup_build(&setup, c->model, &c->settings, NULL));
    c->predictor = (Predictor){&setup};
    c->best_ms = INFINITY;
    for (int stages = 1;
         stages <= MIN(c->model->layer_count, c->settings.gpus * setup.settings.chunks); stages++)
        try_stages(c, 0, stages);

    Answer answer = {0};
    Error error = {0};
    Prediction found = {0};
    Request request = {.model = c->model,
                       .settings = &c->settings,
                       .start = &c->start,
                       .time_limit_s = 60,
                       .keeps_shape = c->balances,
                       .needs_pipeline = c->needs_pipeline};
    bool fits = optimize(&request, &answer, &error) &&
                predict(&c->predictor, &answer.plan, &found, NULL) && found.fits && !found.tight;
    double ms = fits ? prediction_cost_ms(&found) : INFINITY;
    if (fits != isfinite(c->best_ms) ||
        (fits && (fabs(ms - c->best_ms) > 1e-8 * ms || found.gpus != c->best_gpus)))
        fail_test("case %d: found %.9g ms on %d GPUs, but the best is %.9g ms on %d. %s", number,
                  ms, found.gpus, c->best_ms, c->best_gpus, error.message);
    if (answer.outcome.ran && !answer.outcome.proven)
        fail_test("case %d is not proven", number);
    if (fits) {
        assert_true(plan_check_order(&answer.plan, c->model, NULL));
        assert_near(answer.outcome.lower_bound_ms, ms, 1e-8);
    }
    if (fits && setup.schedule->order && found.stage_count > 1) {
        check_bounds(c, request, number);
        check_allotment(c, request, number);
    }
    prediction_free(&found);
    answer_free(&answer);
    predictor_free(&c->predictor);
    setup_free(&setup);
    plan_free(&c->start);
    settings_free(&c->settings);
    model_release(c->model);
    return fits;
}

static void check_schedules(const int *schedules, int count, int cases, unsigned with)
{
    int fitting = 0;
    cases = more_cases(cases);
    for (int number = 0; number < cases; number++) {
        Case c = {.seed = 1000003u * number + schedules[0], .settings = settings_default()};
        int schedule = schedules[number % count];
        if (with & TRANSFORMERS)
            make_transformer(&c);
        else
            make_model(&c, pick(&c, 0, 2) == 0);
        setting_give(&c.settings, SET_SCHEDULE, schedule);
        setting_give(&c.settings, SET_CHUNKS, schedule_table[schedule].usual_chunks);
        setting_give(&c.settings, SET_GLOBAL_BATCH, 2 * pick(&c, 1, 9));
        make_hardware(&c);
        make_limits(&c);
        if (with & SHARDING)
            make_sharding(&c);
        if (with & WHAT_IFS)
            make_what_ifs(&c);
        if (with & AUTO) {
            setting_give(&c.settings, SET_RECOMPUTE, RECOMPUTE_AUTO);
            set(&c, "memory", "%dMB", pick(&c, 120, 600));
        }
        fitting += check_case(&c, number);
    }
    /* Both kinds of case must be common, or the test shows little. */
    assert_in_range(fitting, cases / 3, cases - cases / 20);
}

static void asynchronous_plans_are_the_best(void **state)
{
    check_schedules((int[]){SCHEDULE_PIPEDREAM, SCHEDULE_2BW}, 2, 600, 0);
}

static void synchronous_plans_are_the_best(void **state)
{
    check_schedules((int[]){SCHEDULE_1F1B, SCHEDULE_GPIPE, SCHEDULE_SERVE}, 3, 225, 0);
}

static void chunked_plans_are_the_best(void **state)
{
    check_schedules(
        (int[]){SCHEDULE_INTERLEAVED, SCHEDULE_INTERLEAVED_ZB, SCHEDULE_ZBV, SCHEDULE_DUALPIPEV}, 4,
        150, 0);
}

static void check_every_schedule(int cases, unsigned with)
{
    int schedules[SCHEDULE_COUNT];
    for (int schedule = 0; schedule < SCHEDULE_COUNT; schedule++)
        schedules[schedule] = schedule;
    check_schedules(schedules, SCHEDULE_COUNT, cases, with);
}

static void plans_for_transformers_are_the_best(void **state)
{
    allotted_cases = 0;
    check_every_schedule(225, TRANSFORMERS);
    assert_true(allotted_cases > more_cases(40));
}

static void plans_with_what_ifs_are_the_best(void **state)
{
    check_every_schedule(450, WHAT_IFS);
}

static void plans_for_transformers_with_what_ifs_are_the_best(void **state)
{
    check_every_schedule(225, WHAT_IFS | TRANSFORMERS);
}

static void sharded_plans_are_the_best(void **state)
{
    check_every_schedule(225, SHARDING);
    check_every_schedule(225, SHARDING | TRANSFORMERS);
}

static void plans_that_choose_their_recomputation_are_the_best(void **state)
{
    const int schedules[] = {SCHEDULE_1F1B, SCHEDULE_GPIPE, SCHEDULE_INTERLEAVED, SCHEDULE_ZBV};
    check_schedules(schedules, COUNT_OF(schedules), 100, AUTO);
    check_schedules(schedules, COUNT_OF(schedules), 50, AUTO | TRANSFORMERS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(asynchronous_plans_are_the_best),
        cmocka_unit_test(synchronous_plans_are_the_best),
        cmocka_unit_test(chunked_plans_are_the_best),
        cmocka_unit_test(plans_for_transformers_are_the_best),
        cmocka_unit_test(plans_with_what_ifs_are_the_best),
        cmocka_unit_test(plans_for_transformers_with_what_ifs_are_the_best),
        cmocka_unit_test(sharded_plans_are_the_best),
        cmocka_unit_test(plans_that_choose_their_recomputation_are_the_best),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
