/* The order in which --help, :set and the settings view list the settings: the common ones, the
 * others by group, and last those that have no effect. */
#ifndef STAGECUT_SETTING_ORDER_H
#define STAGECUT_SETTING_ORDER_H

#include "predict/setup.h"

typedef struct {
    SettingId items[SETTING_COUNT];
    int count;
    int effective_count; /* the rest have no effect on this model with these settings */
} SettingOrder;

/* Without a setup, all have an effect. */
SettingOrder setting_order(const Setup *setup);
/* Of the section that this item is in. */
const char *setting_order_section(const SettingOrder *order, int index);

#endif
