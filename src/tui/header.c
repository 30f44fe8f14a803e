#include "base/alloc.h"
#include "base/text.h"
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
    char *training =
        summary_training(&setup->settings, setup->batch_known, session->prediction.microbatches);
    if (session->warnings.count)
        pen_right(
            &pen, STYLE_WARNING,
            label_of(" !%d%s", session->warnings.count, pen.end < 100 ? "" : " to read").text);
    Label layers =
        label_of("%d layer%s", setup->model->layer_count, text_plural(setup->model->layer_count));
    int others = draw_width(hardware) + draw_width(training) + draw_width(app->listing.timing) + 7;
    Pen name = pen_field(&pen, CLAMP(pen.end - others, 12, draw_width(setup->model->name)));
    pen_clipped(&name, STYLE_ACCENT, setup->model->name);
    pen.x = name.x;
    pen_text(&pen, STYLE_WARNING, shell_unsaved(app->shell) ? "*" : " ");
    if (others + draw_width(layers.text) <= pen.end - pen.x)
        pen_printf(&pen, STYLE_PLAIN, " %s,", layers.text);
    pen_printf(&pen, text_equal(app->listing.timing, "measured") ? STYLE_PLAIN : STYLE_WARNING,
               " %s", app->listing.timing);
    pen_printf(&pen, STYLE_PLAIN, "  %s  ", hardware);
    pen_clipped(&pen, STYLE_PLAIN, training);
    if (setup->settings.target != TARGET_NONE)
        put_if_room(&pen, STYLE_PLAIN,
                    label_of("for %s", setting_choice(SET_TARGET, setup->settings.target)).text);
    put_if_room(&pen, STYLE_ACCENT, setup->settings.auto_optimize ? "auto" : "");
    free(hardware);
    free(training);
}

static void draw_answer(const Study *study, Pen pen)
{
    const Setup *setup = study->setup;
    const Prediction *prediction = study->prediction;
    Label fit = summary_fit(setup, prediction);
    if (prediction->fits)
        pen_right(&pen, text_equal(fit.text, "fits") ? STYLE_GOOD : STYLE_WARNING, fit.text);
    else
        pen_right(&pen, STYLE_ALARM,
                  pen.end < 100 ? " DOES NOT FIT " : label_of(" DOES NOT FIT: %s ", fit.text).text);
    pen.end--;
    pen_text(&pen, STYLE_BOLD, summary_throughput(setup, prediction->samples_per_s).text);
    if (!isnan(prediction->kv_tokens))
        put_if_room(&pen, STYLE_BOLD,
                    label_of("KV %s", format_scaled(prediction->kv_tokens).text).text);
    Label limit = label_of("limit: %s", prediction_limit(prediction).text);
    pen.end -= draw_width(limit.text) + 2;
    if (fabs(study->gain - 1) >= 0.0005) {
        put_if_room(&pen, study->gain > 1 ? STYLE_GOOD : STYLE_BAD,
                    label_of("%s on %s", format_gain(study->gain).text, study->baseline).text);
    }
    put_if_room(&pen, STYLE_PLAIN, summary_pace(prediction).text);
    pen.end += draw_width(limit.text) + 2;
    pen_printf(&pen, STYLE_WARNING, "  %s", limit.text);
    put_if_room(&pen, STYLE_GOOD, summary_outcome(study->outcome, prediction).text);
    int idle = setup->settings.gpus - prediction->gpus;
    put_if_room(&pen, STYLE_DIM,
                idle ? label_of("%d GPU%s unused", idle, text_plural(idle)).text : "");
    put_if_room(&pen, STYLE_DIM, label_of("bubble %.0f%%", 100 * fmax(0, prediction->bubble)).text);
}

void draw_header(const App *app, Rect area)
{
    Study study = shell_study(app->shell);
    draw_subject(app, pen_at(area, 0));
    draw_answer(&study, pen_at(area, 1));
}
