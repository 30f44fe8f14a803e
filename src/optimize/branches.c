#include "optimize/branches.h"

enum { MOST_BRANCHES = 200000 };
/* Of domains and relaxations. */
static const double MOST_BYTES = 6e7;

static double bytes_of(const Branch *branch)
{
    if (!branch->domains.items)
        return 0;
    return (double)(relaxation_bytes(&branch->relaxation) +
                    domains_size(&branch->domains) * sizeof(int));
}

static bool comes_first(const Branch *a, const Branch *b)
{
    return a->bound_ms != b->bound_ms ? a->bound_ms < b->bound_ms : a->fork_count > b->fork_count;
}

static void strip(Branch *branch)
{
    domains_free(&branch->domains);
    relaxation_free(&branch->relaxation);
    *branch = (Branch){
        .bound_ms = branch->bound_ms, .forks = branch->forks, .fork_count = branch->fork_count};
}

/* Those late in the heap are seldom taken soon. */
static void make_room(OpenBranches *branches)
{
    for (int i = branches->count - 1; i > 0 && branches->bytes > 0.9 * MOST_BYTES; i--) {
        branches->bytes -= bytes_of(&branches->heap[i]);
        strip(&branches->heap[i]);
    }
}

void branches_add(OpenBranches *branches, Branch branch)
{
    if (branches->bytes > MOST_BYTES)
        make_room(branches);
    int place = branches->count;
    APPEND(branches->heap, branches->count, branch);
    for (; place && comes_first(&branch, &branches->heap[(place - 1) / 2]); place = (place - 1) / 2)
        branches->heap[place] = branches->heap[(place - 1) / 2];
    branches->heap[place] = branch;
    branches->bytes += bytes_of(&branch);
}

static Branch pop(OpenBranches *branches)
{
    Branch *heap = branches->heap, first = heap[0], last = heap[--branches->count];
    int place = 0;
    for (int child = 1; child < branches->count; child = 2 * place + 1) {
        child += child + 1 < branches->count && comes_first(&heap[child + 1], &heap[child]);
        if (!comes_first(&heap[child], &last))
            break;
        heap[place] = heap[child];
        place = child;
    }
    heap[place] = last;
    branches->bytes -= bytes_of(&first);
    return first;
}

static void copy_state(Branch *to, const Branch *from)
{
    to->domains = domains_copy(&from->domains);
    to->relaxation = relaxation_copy(&from->relaxation);
    to->loss_ms = from->loss_ms;
}

bool branches_take(OpenBranches *branches, Branch *branch)
{
    *branch = pop(branches);
    if (branch->domains.items)
        return true;
    copy_state(branch, &branches->root);
    for (int i = 0; i < branch->fork_count; i++)
        if (!domains_keep(&branch->domains, branches->points, branch->forks[i]))
            return false;
    return true;
}

static void add_side(OpenBranches *branches, Branch side, const Branch *whole, Fork fork)
{
    side.forks = NEW(Fork, whole->fork_count + 1);
    for (int i = 0; i < whole->fork_count; i++)
        side.forks[i] = whole->forks[i];
    side.forks[side.fork_count++] = fork;
    domains_keep(&side.domains, branches->points, fork);
    branches_add(branches, side);
}

void branches_split(OpenBranches *branches, Branch branch, Fork fork)
{
    if (!branch.fork_count)
        copy_state(&branches->root, &branch);
    Branch other = branch;
    copy_state(&other, &branch);
    add_side(branches, branch, &branch, fork);
    fork.upper = !fork.upper;
    add_side(branches, other, &branch, fork);
    free(branch.forks);
}

bool branches_are_full(const OpenBranches *branches)
{
    return branches->count >= MOST_BRANCHES;
}

void branch_free(Branch *branch)
{
    strip(branch);
    free(branch->forks);
}

void branches_free(OpenBranches *branches)
{
    for (int i = 0; i < branches->count; i++)
        branch_free(&branches->heap[i]);
    branch_free(&branches->root);
    free(branches->heap);
    *branches = (OpenBranches){0};
}
