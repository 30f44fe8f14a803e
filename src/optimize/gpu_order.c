#include "optimize/gpu_order.h"

#include "base/alloc.h"
#include "base/text.h"
#include "settings/per_stage.h"

#include <string.h>

enum { MOST_ORDERS = 24 };

/* By rank: the first rank that has the same entries in all lists. */
static int *find_kinds(const Settings *settings, int ranks)
{
    int *kinds = NEW(int, ranks);
    for (int id = 0; id < SETTING_COUNT; id++) {
        if (setting_table[id].each != EACH_RANK || !settings->lists[id])
            continue;
        Strings entries = strings_split(settings->lists[id], ",");
        int *before = COPY(kinds, ranks);
        for (int r = 0; entries.count == ranks && r < ranks; r++)
            while (before[kinds[r]] != before[r] ||
                   !text_equal(entries.items[kinds[r]], entries.items[r]))
                kinds[r]++;
        free(before);
        strings_free(&entries);
    }
    return kinds;
}

/* Rank r gets the entries of rank order[r]. */
static void add_order(GpuOrders *orders, const Settings *given, const int *order, int ranks)
{
    Settings settings = settings_copy(given);
    for (int id = 0; id < SETTING_COUNT; id++) {
        if (setting_table[id].each != EACH_RANK || !given->lists[id])
            continue;
        Strings entries = strings_split(given->lists[id], ",");
        Buffer list = {0};
        for (int r = 0; entries.count == ranks && r < ranks; r++)
            buffer_printf(&list, "%s%s", r ? "," : "", entries.items[order[r]]);
        if (list.length)
            setting_set(&settings, id, list.data, NULL);
        buffer_free(&list);
        strings_free(&entries);
    }
    APPEND(orders->items, orders->count, settings);
}

static void swap(int *a, int *b)
{
    int kept = *a;
    *a = *b;
    *b = kept;
}

/* In the order of a dictionary. False after the last, from which it goes back to the first. */
static bool next_permutation(int *items, int count)
{
    int pivot = count - 2, larger = count - 1;
    while (pivot >= 0 && items[pivot] >= items[pivot + 1])
        pivot--;
    while (pivot >= 0 && items[larger] <= items[pivot])
        larger--;
    if (pivot >= 0)
        swap(&items[pivot], &items[larger]);
    for (int low = pivot + 1, high = count - 1; low < high; low++, high--)
        swap(&items[low], &items[high]);
    return pivot >= 0;
}

static void add_grouped(GpuOrders *orders, const Settings *given, const int *kinds, int ranks)
{
    int *groups = NULL, count = 0, *order = NEW(int, ranks);
    for (int r = 0; r < ranks; r++)
        if (kinds[r] == r)
            APPEND(groups, count, r);
    do {
        for (int g = 0, at = 0; g < count; g++)
            for (int r = 0; r < ranks; r++)
                if (kinds[r] == groups[g])
                    order[at++] = r;
        add_order(orders, given, order, ranks);
    } while (orders->count < MOST_ORDERS && next_permutation(groups, count));
    free(groups);
    free(order);
}

GpuOrders gpu_orders_list(const Settings *settings)
{
    GpuOrders orders = {0};
    if (!per_stage_varies(settings, SET_GPU))
        return orders;
    int ranks = per_stage_count(settings, EACH_RANK), *kinds = find_kinds(settings, ranks);
    int *order = COPY(kinds, ranks);
    while (!orders.complete && orders.count < MOST_ORDERS) {
        add_order(&orders, settings, order, ranks);
        next_permutation(order, ranks);
        orders.complete = memcmp(order, kinds, ranks * sizeof *order) == 0;
    }
    while (!orders.complete && orders.count > 1)
        settings_free(&orders.items[--orders.count]);
    if (!orders.complete)
        add_grouped(&orders, settings, kinds, ranks);
    free(order);
    free(kinds);
    return orders;
}

void gpu_orders_free(GpuOrders *orders)
{
    for (int i = 0; i < orders->count; i++)
        settings_free(&orders->items[i]);
    free(orders->items);
}
