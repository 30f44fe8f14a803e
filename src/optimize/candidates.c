#include "optimize/candidates.h"

#include "base/workers.h"
#include "optimize/deal.h"
#include "optimize/shortlist.h"

#include <math.h>

/* Layouts beyond those of the list, in case an estimate was too hopeful. */
enum { KEPT_LAYOUTS = SEARCH_LISTED + 2 };
enum { MOST_AT_ONCE = 16, MOST_OPEN = 200000 };
/* The estimates are no finer than this. */
static const double BETTER = 1.003;
/* Of its first estimate: a shape that keeps less, once it fits, is far from the usual. */
static const double LIKELY_LOSS = 0.7;

static void run_tasks(Crew *crew, int count, Task *task, void *context)
{
    crew->stopped |=
        !workers_wait(workers_start(crew->threads, count, task, context), crew->progress);
}

static int compare_merits(const void *a, const void *b)
{
    Prospect left = ((const Combination *)a)->prospect, right = ((const Combination *)b)->prospect;
    if (left.fill > 1 || right.fill > 1)
        return (left.fill > right.fill) - (left.fill < right.fill);
    return (left.merit < right.merit) - (left.merit > right.merit);
}

static void sort(Combinations *list)
{
    if (list->count)
        qsort(list->items, list->count, sizeof(Combination), compare_merits);
}

typedef struct {
    const Space *space;
    Combinations meshes;
} MeshPricer;

static void price_mesh(void *context, int index, const Progress *progress)
{
    const MeshPricer *pricer = context;
    Combination *mesh = &pricer->meshes.items[index];
    mesh->prospect.merit = mesh->prospect.most_merit = space_most_merit(pricer->space, mesh);
}

Combinations candidates_meshes(const Space *space, Crew *crew)
{
    MeshPricer pricer = {space, space_meshes(space)};
    Combinations *meshes = &pricer.meshes;
    run_tasks(crew, meshes->count, price_mesh, &pricer);
    sort(meshes);
    while (meshes->count && meshes->items[meshes->count - 1].prospect.merit == 0)
        meshes->count--;
    return *meshes;
}

/* Of a step that gives this merit, and the reverse. */
static double inverse(const Outline *outline, double figure)
{
    return 1000.0 * outline->setup->settings.global_batch / figure;
}

static Deal deal_of(const Outline *outline, const Combination *c, double most, double least)
{
    return (Deal){c->ranks, c->replicas, inverse(outline, most), inverse(outline, least)};
}

/* Whether it has a shape, and a step to be judged by. */
static bool can_be_dealt(const Outline *outline, const Combination *c)
{
    return c->ranks && outline->setup->settings.objective != OBJECTIVE_CAPACITY;
}

/* By their estimates. One without merit is no combination. */
typedef struct {
    Combination layouts[KEPT_LAYOUTS]; /* best first */
    LayoutKey keys[KEPT_LAYOUTS];
    Combination roomy, unsplit, least_lacking;
    Combination asynchronous[RECOMPUTE_COUNT]; /* whose estimates know nothing of memory */
} Leaders;

static double merit_of(const Combination *c)
{
    return c->prospect.merit;
}

/* That of its layout, or else the last. */
static int place_of(const Leaders *leaders, LayoutKey key)
{
    int place = 0;
    while (place + 1 < KEPT_LAYOUTS && !layouts_equal(leaders->keys[place], key))
        place++;
    return place;
}

static double needed_beside(const Leaders *leaders, const Combination *rival)
{
    return fmax(BETTER * merit_of(rival), WORTH_LISTING * merit_of(leaders->layouts));
}

static double needed_by_any(const Leaders *leaders)
{
    return fmin(needed_beside(leaders, &leaders->layouts[KEPT_LAYOUTS - 1]),
                needed_beside(leaders, &leaders->roomy));
}

static void offer_layout(Leaders *leaders, Combination c, LayoutKey key)
{
    int place = place_of(leaders, key);
    if (merit_of(&c) <= needed_beside(leaders, &leaders->layouts[place]))
        return;
    for (; place && merit_of(&leaders->layouts[place - 1]) < merit_of(&c); place--) {
        leaders->layouts[place] = leaders->layouts[place - 1];
        leaders->keys[place] = leaders->keys[place - 1];
    }
    leaders->layouts[place] = c;
    leaders->keys[place] = key;
}

static void offer(Combination *leader, Combination c)
{
    if (merit_of(&c) > BETTER * merit_of(leader))
        *leader = c;
}

static void offer_lacking(Combination *leader, Combination c)
{
    if (c.ranks && (!leader->ranks || c.prospect.fill < leader->prospect.fill))
        *leader = c;
}

static void merge_leaders(Leaders *all, const Leaders *more)
{
    for (int i = 0; i < KEPT_LAYOUTS; i++)
        offer_layout(all, more->layouts[i], more->keys[i]);
    for (int i = 0; i < RECOMPUTE_COUNT; i++)
        offer(&all->asynchronous[i], more->asynchronous[i]);
    offer(&all->roomy, more->roomy);
    offer(&all->unsplit, more->unsplit);
    offer_lacking(&all->least_lacking, more->least_lacking);
}

/* For one mesh. */
typedef struct {
    Visitor visitor;
    const Space *space;
    const Combination *mesh;
    Leaders leaders;
    Combinations open;
} MeshVisit;

static void visit_mesh(void *context, int index, const Progress *progress)
{
    MeshVisit *visit = (MeshVisit *)context + index;
    visit->visitor.progress = progress;
    space_visit(visit->space, visit->mesh, &visit->visitor);
}

/* With a finer estimate, or none if that is not above `needed`. */
static Combination estimated(const MeshVisit *visit, Outline *outline, Combination c, double needed,
                             double share)
{
    Prospect *prospect = &c.prospect;
    if (prospect->merit <= needed || prospect->fill > share ||
        !space_target_allows(visit->space, outline->setup, &c))
        return (Combination){0};
    if (can_be_dealt(outline, &c))
        prospect->merit =
            inverse(outline, deal_estimate_ms(outline,
                                              deal_of(outline, &c, prospect->merit,
                                                      fmax(needed, LIKELY_LOSS * prospect->merit)),
                                              share));
    return c;
}

static void visit_likely(Visitor *visitor, Outline *outline, Combination c)
{
    MeshVisit *visit = (MeshVisit *)visitor;
    Leaders *leaders = &visit->leaders;
    const Settings *settings = &outline->setup->settings;
    if (!c.ranks) {
        offer(&leaders->asynchronous[settings->recompute], estimated(visit, outline, c, 0, 1));
        return;
    }
    LayoutKey key = layout_of(settings, c.ranks);
    double needed = needed_beside(leaders, &leaders->layouts[place_of(leaders, key)]);
    if (c.ranks == 1)
        needed = fmin(needed, merit_of(&leaders->unsplit));
    Combination fitting = estimated(visit, outline, c, needed, 1);
    offer_layout(leaders, fitting, key);
    offer(&leaders->roomy,
          estimated(visit, outline, c, needed_beside(leaders, &leaders->roomy), ROOMY_FILL));
    if (c.ranks == 1)
        offer(&leaders->unsplit, fitting);
    if (c.ranks == 1 && !leaders->unsplit.ranks &&
        space_target_allows(visit->space, outline->setup, &c))
        offer_lacking(&leaders->least_lacking, c);
    visitor->least_merit = needed_by_any(leaders);
}

static void add_once(Combinations *list, const Combination *c)
{
    for (int i = 0; i < list->count; i++)
        if (combinations_equal(&list->items[i], c))
            return;
    if (merit_of(c) > 0)
        APPEND(list->items, list->count, *c);
}

static Combinations list_leaders(const Leaders *leaders)
{
    Combinations list = {0};
    for (int i = 0; i < KEPT_LAYOUTS; i++)
        add_once(&list, &leaders->layouts[i]);
    for (int i = 0; i < RECOMPUTE_COUNT; i++)
        add_once(&list, &leaders->asynchronous[i]);
    add_once(&list, &leaders->roomy);
    add_once(&list, leaders->unsplit.ranks ? &leaders->unsplit : &leaders->least_lacking);
    sort(&list);
    return list;
}

static bool may_lead(const Space *space, const Leaders *leaders, const Combination *mesh)
{
    double merit = mesh->prospect.most_merit;
    return merit > needed_by_any(leaders) ||
           (space->ranks <= 1 && merit > merit_of(&leaders->unsplit));
}

/* Those of most merit are alike, and often lack memory; a step that skips about finds good leaders
 * sooner. It comes to every one, as it has no divisor in common with their count. */
static long stride_for(int count)
{
    const double golden = 0.382;
    long stride = MAX(1, (long)(golden * count));
    while (common_divisor(stride, count) > 1)
        stride++;
    return stride;
}

/* The meshes of a batch know the leaders of the batches before it, and not each other's. */
Combinations candidates_likely(const Space *space, const Combinations *meshes, Crew *crew)
{
    Leaders leaders = {0};
    MeshVisit *visits = NEW(MeshVisit, MOST_AT_ONCE);
    long stride = stride_for(meshes->count);
    for (int done = 0, most = 2; done < meshes->count && !crew->stopped;
         most = MIN(most + 1, MOST_AT_ONCE)) {
        int count = 0;
        for (; count < most && done < meshes->count; done++) {
            const Combination *mesh = &meshes->items[done * stride % meshes->count];
            if (may_lead(space, &leaders, mesh))
                visits[count++] = (MeshVisit){.visitor = {visit_likely, .usual = true,
                                                          .least_merit = needed_by_any(&leaders)},
                                              .space = space,
                                              .mesh = mesh,
                                              .leaders = leaders};
        }
        run_tasks(crew, count, visit_mesh, visits);
        for (int i = 0; i < count; i++)
            merge_leaders(&leaders, &visits[i].leaders);
    }
    free(visits);
    return list_leaders(&leaders);
}

static void visit_open(Visitor *visitor, Outline *outline, Combination c)
{
    MeshVisit *visit = (MeshVisit *)visitor;
    Prospect *prospect = &c.prospect;
    if (prospect->most_merit <= visitor->least_merit || prospect->least_fill > 1 ||
        !space_target_allows(visit->space, outline->setup, &c))
        return;
    if (can_be_dealt(outline, &c))
        prospect->most_merit =
            inverse(outline, deal_bound_ms(outline, deal_of(outline, &c, prospect->most_merit,
                                                            visitor->least_merit)));
    prospect->merit = fmin(prospect->merit, prospect->most_merit);
    if (prospect->most_merit > visitor->least_merit && visit->open.count <= MOST_OPEN)
        APPEND(visit->open.items, visit->open.count, c);
}

Combinations candidates_open(const Space *space, const Combinations *meshes, double least_merit,
                             Crew *crew)
{
    Combinations open = {0};
    MeshVisit *visits = NEW(MeshVisit, MOST_AT_ONCE);
    for (int done = 0; done < meshes->count &&
                       meshes->items[done].prospect.most_merit > least_merit && !crew->stopped;) {
        int count = 0;
        for (; count < MOST_AT_ONCE && done < meshes->count; done++)
            if (meshes->items[done].prospect.most_merit > least_merit)
                visits[count++] = (MeshVisit){.visitor = {visit_open, .least_merit = least_merit},
                                              .space = space,
                                              .mesh = &meshes->items[done]};
        run_tasks(crew, count, visit_mesh, visits);
        for (const MeshVisit *visit = visits; visit < visits + count; visit++) {
            for (int i = 0; i < visit->open.count; i++)
                APPEND(open.items, open.count, visit->open.items[i]);
            free(visit->open.items);
        }
        crew->stopped |= open.count > MOST_OPEN;
    }
    free(visits);
    sort(&open);
    return open;
}

static void visit_first(Visitor *visitor, Outline *outline, Combination c)
{
    if (!((MeshVisit *)visitor)->open.count)
        visit_open(visitor, outline, c);
}

bool candidates_any_open(const Space *space, double least_merit, bool usual,
                         const Progress *progress)
{
    Combinations meshes = space_meshes(space);
    MeshVisit visit = {.visitor = {visit_first, .usual = usual, .least_merit = least_merit},
                       .space = space,
                       .mesh = meshes.items};
    visit_mesh(&visit, 0, progress);
    free(meshes.items);
    free(visit.open.items);
    return visit.open.count || !progress_report(progress, "", NAN);
}
