#include "tui/meters.h"

enum { TIME_COMPUTE, TIME_COLLECTIVES, TIME_SYNC, TIME_SENDING, TIME_USES };

static const Look time_looks[TIME_USES] = {[TIME_COMPUTE] = {"compute", "█", STYLE_GRADIENTS},
                                           [TIME_COLLECTIVES] = {"comm", "▒", STYLE_COMMUNICATION},
                                           [TIME_SYNC] = {"sync", "▓", STYLE_WEIGHTS},
                                           [TIME_SENDING] = {"send", "░", STYLE_ACTIVATIONS}};

static const Look memory_looks[MEMORY_USES] = {
    [MEMORY_WEIGHTS] = {"weights", "█", STYLE_WEIGHTS},
    [MEMORY_GRADIENTS] = {"grad", "▓", STYLE_GRADIENTS},
    [MEMORY_OPTIMIZER] = {"optim", "▒", STYLE_OPTIMIZER},
    [MEMORY_ACTIVATIONS] = {"activ", "░", STYLE_ACTIVATIONS},
    [MEMORY_OTHER] = {"other", "▁", STYLE_DIM}};

int meter_limiting_rank(const Prediction *prediction)
{
    return prediction->limit == LIMIT_LINK ? prediction->stages[prediction->limit_at].rank
                                           : prediction->limit_at;
}

/* The part of an overlapped transfer that outlasts the rank's own work shows as sending. */
static double sending_ms(const Prediction *prediction, int rank)
{
    const RankPrediction *own = &prediction->ranks[rank];
    bool limits = prediction->limit == LIMIT_LINK && !prediction_decodes(prediction) &&
                  meter_limiting_rank(prediction) == rank;
    double link_ms = limits && isnan(prediction->step_ms) ? prediction->period_ms : 0;
    return own->link_share_ms + fmax(0, link_ms - own->busy_ms);
}

void draw_time_meter(const Prediction *prediction, int rank, Pen pen)
{
    const RankPrediction *own = &prediction->ranks[rank];
    double collectives_ms = groups_ms(own->collective_share_ms), share = 0;
    double uses_ms[TIME_USES] = {[TIME_COMPUTE] = own->compute_share_ms - collectives_ms,
                                 [TIME_COLLECTIVES] = collectives_ms,
                                 [TIME_SYNC] = own->sync_share_ms,
                                 [TIME_SENDING] = sending_ms(prediction, rank)};
    Segment segments[TIME_USES];
    for (int use = 0; use < TIME_USES; use++) {
        segments[use] = look_segment(&time_looks[use], uses_ms[use] / prediction->period_ms);
        share += segments[use].share;
    }
    bool limits = meter_limiting_rank(prediction) == rank;
    if (limits)
        segments[prediction->limit == LIMIT_COLLECTIVE ? TIME_COLLECTIVES : TIME_COMPUTE].style =
            STYLE_BAD;
    /* Under a synchronous schedule, times are for a whole step; in decoding, for a token. */
    double ms = isnan(share) ? 0 : share * prediction_pace_ms(prediction);
    pen_right(&pen, limits ? STYLE_BAD : STYLE_PLAIN,
              label_of(" %7s %s", format_duration(ms).text, limits ? "◀" : " ").text);
    pen_bar(&pen, segments, TIME_USES);
}

/* The cache has a look that it borrows. */
static Look memory_look(MemoryPart part)
{
    Look look = memory_looks[part.use];
    look.name = part.name == memory_use_names[part.use] ? look.name : part.name;
    return look;
}

void draw_memory_meter(const Setup *setup, const Memory *memory, Pen pen)
{
    MemoryPart parts[MEMORY_USES];
    Segment segments[MEMORY_USES];
    int count = memory_parts(setup, memory, parts);
    for (int i = 0; i < count; i++)
        segments[i] = look_segment(&memory_looks[parts[i].use],
                                   parts[i].bytes / MAX(memory->capacity, memory->total));
    Label used = label_of("%s/%s GB", format_figure(memory->total / 1e9).text,
                          format_figure(memory->capacity / 1e9).text);
    bool over = memory_excess_bytes(memory) > 0;
    pen_right(&pen,
              over                             ? STYLE_ALARM
              : memory->total > memory->budget ? STYLE_WARNING
                                               : STYLE_PLAIN,
              label_of(" %s%12s", over ? "OVER " : "", used.text).text);
    pen_bar(&pen, segments, count);
    pen_fill(&pen, STYLE_DIM, "·");
}

void draw_time_legend(const Prediction *prediction, Pen pen)
{
    for (int use = 0; use < TIME_USES; use++)
        if (use == TIME_COLLECTIVES ? prediction->collective_share > 0
                                    : use != TIME_SYNC || !prediction_decodes(prediction))
            pen_legend(&pen, &time_looks[use]);
}

void draw_memory_legend(const Setup *setup, Pen pen)
{
    MemoryPart parts[MEMORY_USES];
    for (int i = 0, count = memory_parts(setup, &(Memory){0}, parts); i < count; i++) {
        Look look = memory_look(parts[i]);
        pen_legend(&pen, &look);
    }
}
