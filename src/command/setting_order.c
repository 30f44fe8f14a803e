#include "command/setting_order.h"

#include "predict/warnings.h"

typedef enum { TIER_COMMON, TIER_OTHER, TIER_NO_EFFECT, TIER_COUNT } Tier;

static Tier tier_of(const Setup *setup, SettingId id)
{
    if (setup && setup_no_effect(setup, id))
        return TIER_NO_EFFECT;
    return setting_table[id].common ? TIER_COMMON : TIER_OTHER;
}

SettingOrder setting_order(const Setup *setup)
{
    SettingOrder order = {0};
    for (Tier tier = 0; tier < TIER_COUNT; tier++) {
        order.effective_count = order.count;
        for (int id = 0; id < SETTING_COUNT; id++)
            if (setting_table[id].group && tier_of(setup, id) == tier)
                order.items[order.count++] = id;
    }
    return order;
}

const char *setting_order_section(const SettingOrder *order, int index)
{
    const Setting *setting = &setting_table[order->items[index]];
    if (index >= order->effective_count)
        return "No effect";
    return setting->common ? "Common" : setting->group;
}
