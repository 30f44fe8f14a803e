/* The records of list.h, dtype.h and weight_format.h. */
#include "settings/settings.h"

#include <math.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define CHOICES(list) ((const char *const[]){list(CHOICE_NAME) NULL})
#define OFF_OR_ON .choices = WORDS("off", "on"), .fixed_default = "off"
#define RIVALS(...) ((const SettingId[]){__VA_ARGS__, SETTING_COUNT})

const Setting setting_table[SETTING_COUNT] = {
#define SETTING(ID, field, TYPE, setting_name, setting_group, ...)                                 \
    [SET_##ID] = {.name = (setting_name),                                                          \
                  .group = (setting_group),                                                        \
                  .type = VALUE_##TYPE,                                                            \
                  .offset = offsetof(Settings, field),                                             \
                  __VA_ARGS__},
#include "settings/list.h"
#undef SETTING
};

#define DTYPE_RECORD(id, dtype_name, ...) [id] = {.name = (dtype_name), __VA_ARGS__},
const Dtype dtypes[DTYPE_COUNT] = {DTYPES(DTYPE_RECORD)};

#define FORMAT_RECORD(id, format_name, ...) [id] = {__VA_ARGS__},
const WeightFormat weight_formats[WEIGHT_FORMAT_COUNT] = {WEIGHT_FORMATS(FORMAT_RECORD)};
