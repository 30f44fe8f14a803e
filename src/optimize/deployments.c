#include "optimize/deployments.h"

#include "base/alloc.h"
#include "model/blocks.h"
#include "optimize/search.h"
#include "optimize/shortlist.h"

/* Longer pipelines are tried only where they use every GPU. */
enum { ALWAYS_TRIED_RANKS = 8 };

typedef struct {
    const Trial *now;
    const bool *held;
    Deployments list;
} Lister;

/* A borrowing copy. What differs is the search's to choose again. */
static Settings settings_of(const Settings *now, Deployment deployment)
{
    const struct {
        SettingId id;
        int value;
    } degrees[] = {{SET_TP, deployment.tp}, {SET_EP, deployment.ep}, {SET_ETP, deployment.etp}};
    Settings settings = *now;
    if (settings.origin[SET_ETP] == ORIGIN_SEARCH || deployment.ep != now->ep)
        setting_forget(&settings, SET_ETP);
    for (int i = 0; i < COUNT_OF(degrees); i++) {
        SettingId id = degrees[i].id;
        if (degrees[i].value == (id == SET_ETP ? mesh_of(&settings).etp : setting_number(now, id)))
            continue;
        setting_give(&settings, id, degrees[i].value);
        settings.origin[id] = ORIGIN_SEARCH;
    }
    return settings;
}

/* 0 if there can be none. More than the requests would idle. */
static int most_replicas(const Lister *lister, Mesh mesh, int ranks)
{
    const Settings *settings = &lister->now->settings;
    int step = mesh_replica_step(mesh), most = mesh_replicas_on(mesh, settings->gpus) / ranks;
    if (lister->held[SET_REPLICAS] || (lister->held[SET_STRAIGHT] && settings->straight)) {
        int wanted = lister->now->plan.replicas[0];
        return wanted <= most && wanted % step == 0 ? wanted : 0;
    }
    if (setting_given(settings, SET_CONCURRENCY))
        most = MIN(most, settings->concurrency + step - 1);
    return most / step * step;
}

static void add_shapes(Lister *lister, Deployment deployment)
{
    const Trial *now = lister->now;
    Settings settings = settings_of(&now->settings, deployment);
    Mesh mesh = mesh_of(&settings);
    if (!parts_check_mesh(now->model, &settings, NULL))
        return;
    bool fixed = lister->held[SET_STAGES] || per_stage_any(&settings);
    int slots = mesh_replicas_on(mesh, settings.gpus);
    for (int ranks = 1; ranks <= MIN(slots, MAX(now->ranks, blocks_in_model(now->model)));
         ranks++) {
        deployment.ranks = ranks;
        deployment.replicas = most_replicas(lister, mesh, ranks);
        bool tried =
            ranks == now->ranks || (!fixed && (ranks <= ALWAYS_TRIED_RANKS || slots % ranks == 0));
        if (tried && deployment.replicas)
            APPEND(lister->list.items, lister->list.count, deployment);
    }
}

/* Experts are divided as any MLP is; or are whole, over a tp group or over several. */
static void add_experts(Lister *lister, int tp)
{
    const Settings *settings = &lister->now->settings;
    if (!(lister->now->traits & HAS_EXPERTS) || lister->held[SET_EP] || lister->held[SET_ETP] ||
        settings->engine == ENGINE_LLAMA_CPP) {
        bool follows = !lister->held[SET_ETP];
        add_shapes(lister,
                   (Deployment){.tp = tp, .ep = settings->ep, .etp = follows ? tp : settings->etp});
        return;
    }
    add_shapes(lister, (Deployment){.tp = tp, .ep = 1, .etp = tp});
    for (int ep = MAX(2, tp); ep <= MIN(settings->gpus, setting_table[SET_EP].most); ep *= 2)
        add_shapes(lister, (Deployment){.tp = tp, .ep = ep, .etp = 1});
}

static int compare_lengths(const void *a, const void *b)
{
    const Deployment *left = a, *right = b;
    return left->ranks != right->ranks ? left->ranks - right->ranks
           : left->tp != right->tp     ? left->tp - right->tp
                                       : left->ep - right->ep;
}

Deployments deployments_list(const Trial *now, const bool held[SETTING_COUNT])
{
    Lister lister = {.now = now, .held = held};
    bool fixed = held[SET_TP] || now->settings.engine == ENGINE_LLAMA_CPP;
    for (int tp = 1; tp <= MAX(now->settings.tp, trial_setting_limit(now, SET_TP)); tp++)
        if (!fixed || tp == now->settings.tp)
            add_experts(&lister, tp);
    if (lister.list.count)
        qsort(lister.list.items, lister.list.count, sizeof(Deployment), compare_lengths);
    return lister.list;
}

bool deployment_try(Trial *trial, const Request *request, Deployment deployment)
{
    Settings settings = settings_of(request->settings, deployment);
    return trial_optimize_shape(trial, request, &settings, deployment.ranks, deployment.replicas);
}

/* Keeps the first few, and the best without a pipeline wherever it is. */
static Trials take_best(Trials *all)
{
    Trials best = {0};
    bool has_unsplit = false;
    trials_sort(all);
    for (int i = 0; i < all->count; i++) {
        bool unsplit = all->items[i].ranks == 1 && !has_unsplit;
        has_unsplit |= unsplit;
        if (i < SEARCH_LISTED || unsplit)
            trials_add(&best, &all->items[i], "%s", unsplit ? "no pipeline" : "");
    }
    trials_free(all);
    return best;
}

Trials deployments_search(const Request *request, const Trial *now, const bool held[SETTING_COUNT])
{
    double began_s = clock_seconds();
    Deployments deployments = deployments_list(now, held);
    Trials all = {0};
    int done = 0;
    for (; done < deployments.count && search_goes_on(request, began_s, done, deployments.count);
         done++) {
        Trial trial;
        if (deployment_try(&trial, request, deployments.items[done]) && trial.fits && !trial.tight)
            trials_add(&all, &trial, "%s", "");
        trial_free(&trial);
    }
    for (int i = 0; i < all.count; i++)
        all.items[i].outcome.timed_out = done < deployments.count;
    free(deployments.items);
    Trials best = take_best(&all);
    best.cut_short = done < deployments.count;
    return best;
}
