#include "predict/trust.h"

static const Figure figures[] = {
    {"time_runs", offsetof(Trust, time.runs), parse_number},
    {"time_low", offsetof(Trust, time.low), parse_number},
    {"time_high", offsetof(Trust, time.high), parse_number},
    {"memory_runs", offsetof(Trust, memory.runs), parse_number},
    {"memory_low", offsetof(Trust, memory.low), parse_number},
    {"memory_high", offsetof(Trust, memory.high), parse_number},
    {"first_runs", offsetof(Trust, first_token.runs), parse_number},
    {"first_low", offsetof(Trust, first_token.low), parse_number},
    {"first_high", offsetof(Trust, first_token.high), parse_number},
    {NULL},
};

Label trust_kind(const Setup *setup, bool with_gpu)
{
    const unsigned needed = CAN_SHARD | TRAINS | SYNCS_AT_END;
    const Settings *settings = &setup->settings;
    if (((setup->traits & needed) != needed && !(setup->traits & DECODES)) ||
        settings->precision == DTYPE_FP32)
        return NO_LABEL;
    const char *gpu =
        setup->hardware.cluster_count > 1 ? "mixed" : setup_cluster(setup)->kinds[0].gpu.name.text;
    return label_of("%s %s %s%s%s", setting_choice(SET_ENGINE, settings->engine),
                    setup->traits & HAS_EXPERTS ? "experts" : "dense",
                    setting_choice(SET_ATTENTION, settings->attention), with_gpu ? " " : "",
                    with_gpu ? gpu : "");
}

Trust trust_of(const Setup *setup)
{
    Trust trust = {0};
    catalog_read("errors", trust_kind(setup, true).text, false, figures, &trust);
    trust.same_gpu = trust.time.runs > 0;
    if (!trust.same_gpu)
        catalog_read("errors", trust_kind(setup, false).text, false, figures, &trust);
    return trust;
}
