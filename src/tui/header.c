/* The first two lines: what is planned, and the answer. */
#include "base/alloc.h"
#include "base/text.h"
#include "export/measured.h"
#include "export/summary.h"
#include "tui/panels.h"

#include <math.h>

/* Writes a phrase after a gap, unless it would be cut short. */
static void put_if_room(Pen *pen, Style style, const char *text)
{
    if (*text && draw_width(text) + 2 <= pen->end - pen->x)
        pen_printf(pen, style, "  %s", text);
}

static void draw_subject(const App *app, Pen pen)
{
    const Session *session = &app->shell->session;
    const Setup *setup = session->setup;
    Study study = session_study(session);
    char *hardware = summary_hardware(&study);
    char *training = summary_schedule(&study);
    if (session->warnings.count)
        pen_right(
            &pen, STYLE_WARNING,
            label_of(" !%d%s", session->warnings.count, pen.end < 100 ? "" : " to read").text);
    Label measured = measured_label(&study);
    bool far = study.as_run && measured_is_far(measured_step(&study));
    if (*measured.text)
        pen_right(&pen,
                  far            ? STYLE_WARNING
                  : study.as_run ? STYLE_BOLD
                                 : STYLE_DIM,
                  label_of(" %s", measured.text).text);
    Label layers =
        label_of("%d layer%s", setup->model->layer_count, text_plural(setup->model->layer_count));
    const char *guess = setup->model->guessed ? " SHAPE GUESSED" : "";
    int others = draw_width(guess) + draw_width(hardware) + draw_width(training) +
                 draw_width(app->listing.timing) + 7;
    Pen name = pen_field(&pen, CLAMP(pen.end - others, 12, draw_width(setup->model->name)));
    pen_clipped(&name, STYLE_ACCENT, setup->model->name);
    pen.x = name.x;
    pen_text(&pen, STYLE_WARNING, shell_unsaved(app->shell) ? "*" : " ");
    if (others + draw_width(layers.text) <= pen.end - pen.x)
        pen_printf(&pen, STYLE_PLAIN, " %s,", layers.text);
    pen_printf(&pen, text_equal(app->listing.timing, "measured") ? STYLE_PLAIN : STYLE_WARNING,
               " %s", app->listing.timing);
    pen_text(&pen, STYLE_ALARM, guess);
    pen_printf(&pen, STYLE_PLAIN, "  %s  ", hardware);
    pen_clipped(&pen, STYLE_PLAIN, training);
    if (setup->settings.target != TARGET_NONE)
        put_if_room(&pen, STYLE_PLAIN,
                    label_of("for %s", setting_choice(SET_TARGET, setup->settings.target)).text);
    put_if_room(&pen, STYLE_ACCENT, setup->settings.auto_optimize ? "auto" : "");
    free(hardware);
    free(training);
}

/* Where they do not all fit, those of the lowest rank give way first. */
typedef struct {
    Label text;
    Style style;
    int rank;
} Phrase;

static void draw_phrases(const Phrase *phrases, int count, Pen pen)
{
    enum { TOP_RANK = 9, GAP = 2 };
    unsigned shown = 0;
    int room = pen.end - pen.x + GAP;
    for (int rank = TOP_RANK; rank >= 0; rank--)
        for (int i = 0; i < count; i++) {
            int width = draw_width(phrases[i].text.text) + GAP;
            if (phrases[i].rank == rank && width > GAP && (width <= room || rank == TOP_RANK)) {
                shown |= 1u << i;
                room -= width;
            }
        }
    for (int i = 0; i < count; i++)
        if (shown & 1u << i) {
            pen_text(&pen, phrases[i].style, phrases[i].text.text);
            pen.x += GAP;
        }
}

/* Of the step. A profile's own times need no such word. */
static Label range_label(const Setup *setup, ErrorRange range)
{
    if (setup->has_times || setup->settings.time_factor != 1)
        return NO_LABEL;
    return range.runs ? label_of("(%s)", summary_range(range).text) : label_of("(no runs like it)");
}

static void draw_fit(const Study *study, Pen *pen)
{
    Label fit = summary_fit(study->setup, study->prediction);
    if (study->prediction->fits)
        pen_right(pen, text_equal(fit.text, "fits") ? STYLE_GOOD : STYLE_WARNING, fit.text);
    else
        pen_right(pen, STYLE_ALARM,
                  pen->end < 120 ? " DOES NOT FIT "
                                 : label_of(" DOES NOT FIT: %s ", fit.text).text);
    pen->end--;
}

static void draw_answer(const Study *study, const Trust *trust, Pen pen)
{
    const Prediction *prediction = study->prediction;
    Label per_gpu = summary_per_gpu(prediction);
    bool terse = (*per_gpu.text || !isnan(prediction->mfu)) && pen.end < 120;
    Label gain = format_gain(study->gain);
    if (!terse)
        gain = label_of("%s on %s", gain.text, study->baseline);
    int idle = study->setup->settings.gpus - prediction->gpus;
    const Serving *serving = &prediction->serving;
    bool decodes = prediction_decodes(prediction);
    const Settings *settings = &study->setup->settings;
    bool offloads =
        study->setup->traits & USES_HOST && (settings->cpu_layers || settings->cpu_experts);
    Phrase phrases[] = {
        {summary_throughput(study->setup, prediction->samples_per_s), STYLE_BOLD,
         *per_gpu.text && !decodes ? 3 : 9},
        {per_gpu, STYLE_BOLD, decodes ? 4 : 9},
        {summary_ttft(serving), STYLE_BOLD, 9},
        {summary_tpot(serving), serving->too_slow ? STYLE_BAD : STYLE_BOLD, 9},
        {serving->running < serving->concurrency ? summary_running(serving) : NO_LABEL,
         STYLE_WARNING, 8},
        {offloads ? label_of("CPU %s", format_size(study_host_bytes(study)).text) : NO_LABEL,
         STYLE_ACCENT, 7},
        {summary_mfu(prediction), STYLE_BOLD, decodes ? 1 : 7},
        {isnan(prediction->kv_tokens)
             ? NO_LABEL
             : label_of("KV %s", format_scaled(prediction->kv_tokens).text),
         STYLE_BOLD, decodes ? 3 : 8},
        {fabs(study->gain - 1) >= 0.0005 ? gain : NO_LABEL,
         study->gain > 1 ? STYLE_GOOD : STYLE_BAD, 6},
        {decodes ? NO_LABEL : summary_pace(prediction), STYLE_PLAIN, study->run->log_name ? 8 : 5},
        {range_label(study->setup, trust->time), STYLE_DIM, 2},
        {summary_budget(prediction), STYLE_ACCENT, 8},
        {label_of("limit: %s", prediction_limit(prediction).text), STYLE_WARNING, decodes ? 5 : 9},
        {summary_outcome(study->outcome, prediction), STYLE_GOOD, 4},
        {idle ? label_of("%d GPU%s unused", idle, text_plural(idle)) : NO_LABEL, STYLE_DIM, 2},
        {label_of("bubble %.0f%%", 100 * fmax(0, prediction->bubble)), STYLE_DIM, 1}};
    draw_fit(study, &pen);
    draw_phrases(phrases, COUNT_OF(phrases), pen);
}

void draw_header(const App *app, Rect area)
{
    Study study = shell_study(app->shell);
    draw_subject(app, pen_at(area, 0));
    draw_answer(&study, &app->shell->session.trust, pen_at(area, 1));
}
