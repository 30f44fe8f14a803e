/* The schedule against time: a row of work for each rank, with its transfers and its memory. */
#include "tui/timeline_view.h"
#include "base/alloc.h"
#include "base/text.h"
#include "predict/timeline.h"

#include <ctype.h>
#include <math.h>

enum { NAME_WIDTH = 10, TICK_COLUMNS = 14 };

/* What a rank can be doing: one of the kinds of action, or of these. */
enum { DOING_TRANSFER = ACTION_WEIGHT_GRADIENT + 1, DOING_SYNC, DOING_NOTHING, DOING_COUNT };

/* One column of one rank. */
typedef struct {
    double ms[DOING_COUNT];
    const TimeSpan *spans[DOING_COUNT], *shown;
    double sending_ms;   /* beside the rest */
    double change_bytes; /* of the activations held, within it */
} Cell;

typedef struct {
    const App *app;
    Cell *cells; /* by rank in view, then by column; column 0 is all the time before the window */
    int width, first_rank, ranks;
    double start_ms, column_ms;
} Raster;

static bool shows_links(const App *app)
{
    const Session *session = &app->shell->session;
    return session->setup->settings.overlap && session->prediction.rank_count > 1 &&
           3 * session->prediction.rank_count <= app->layout.body.height - 2;
}

static bool shows_all_memory(const App *app)
{
    return 2 * app->shell->session.prediction.rank_count <= app->layout.body.height - 2;
}

static void update(App *app, Scroll *scroll)
{
    const Session *session = &app->shell->session;
    Timeline *timeline = &app->timeline;
    scroll->count = session->prediction.rank_count;
    scroll->height -= shows_all_memory(app) ? 1 : 2;
    if (timeline->revision == session->revision)
        return;
    free(timeline->spans.items);
    timeline->spans = timeline_build(&session->predictor, &session->prediction);
    timeline->revision = session->revision;
    timeline->end_ms = 0;
    for (int i = 0; i < timeline->spans.count; i++)
        timeline->end_ms = fmax(timeline->end_ms, timeline->spans.items[i].end_ms);
}

static Cell *cells_of(const Raster *raster, int rank)
{
    return &raster->cells[(size_t)(rank - raster->first_rank) * (raster->width + 1)];
}

static double column_at(const Raster *raster, double ms)
{
    return 1 + floor((ms - raster->start_ms) / raster->column_ms);
}

static void paint(const Raster *raster, const TimeSpan *span)
{
    const Session *session = &raster->app->shell->session;
    Cell *cells = cells_of(raster, span->rank);
    int last = (int)fmin(raster->width, column_at(raster, span->end_ms));
    for (int c = (int)CLAMP(column_at(raster, span->start_ms), 1, raster->width + 1); c <= last;
         c++) {
        double from_ms = raster->start_ms + (c - 1) * raster->column_ms;
        double ms = fmin(span->end_ms, from_ms + raster->column_ms) - fmax(span->start_ms, from_ms);
        if (timeline_is_beside(session->setup, span)) {
            cells[c].sending_ms += ms;
            continue;
        }
        int doing = span->kind == SPAN_COMPUTE ? span->action.kind
                    : span->kind < SPAN_SYNC   ? DOING_TRANSFER
                                               : DOING_SYNC;
        if (ms > cells[c].ms[doing])
            cells[c].spans[doing] = span;
        cells[c].ms[doing] += ms;
    }
    int change =
        span->kind == SPAN_COMPUTE ? action_holds(session->setup->schedule, span->action) : 0;
    double column = fmax(0, column_at(raster, change > 0 ? span->start_ms : span->end_ms));
    if (column <= raster->width)
        cells[(int)column].change_bytes +=
            change * session->prediction.stages[span->action.stage].footprint.activation_bytes;
}

/* `column` counts from the span's first. Without colour, small letters fill it. */
static void draw_cell(const TimeSpan *span, int column, int columns, Pen *pen)
{
    if (span->kind != SPAN_COMPUTE) {
        bool sync = span->kind == SPAN_SYNC || span->kind == SPAN_UPDATE;
        pen_text(pen, sync ? STYLE_OPTIMIZER : STYLE_ACTIVATIONS, sync ? "▒" : "░");
        return;
    }
    Action action = span->action;
    char initial = action.kind == ACTION_INPUT_GRADIENT ? 'B' : timeline_letter(span);
    Label label = label_of("%c%d", initial, action.microbatch);
    int length = draw_width(label.text) <= columns ? draw_width(label.text) : 1;
    char letter[2] = {column < length     ? label.text[column]
                      : draw_has_colour() ? ' '
                                          : (char)tolower(initial)};
    Style style = action.kind == ACTION_WEIGHT_GRADIENT || span->prompts ? STYLE_WEIGHT_PASS
                  : action.kind == ACTION_FORWARD ? STYLE_FORWARD + action.microbatch % 2
                                                  : STYLE_BACKWARD + action.microbatch % 2;
    pen_text(pen, style, letter);
}

/* A column shows one of the things in it: the one that has been shown too little so far. So work
 * that is always shorter than a column still gets its share of them. */
static void choose_spans(const Raster *raster, Cell *cells)
{
    double owed_ms[DOING_COUNT] = {0};
    for (Cell *cell = cells + 1; cell <= cells + raster->width; cell++) {
        cell->ms[DOING_NOTHING] = raster->column_ms;
        int chosen = -1;
        for (int doing = 0; doing < DOING_COUNT; doing++) {
            cell->ms[DOING_NOTHING] -= doing == DOING_NOTHING ? 0 : cell->ms[doing];
            owed_ms[doing] += cell->ms[doing];
            if (cell->ms[doing] > raster->column_ms / 1e6 &&
                (chosen < 0 || owed_ms[doing] > owed_ms[chosen]))
                chosen = doing;
        }
        chosen = chosen < 0 ? DOING_NOTHING : chosen;
        owed_ms[chosen] -= raster->column_ms;
        cell->shown = cell->spans[chosen];
    }
}

static void draw_work(const Raster *raster, int rank, Pen pen)
{
    Cell *cells = cells_of(raster, rank);
    choose_spans(raster, cells);
    for (int c = 1, end; c <= raster->width; c = end) {
        const TimeSpan *span = cells[c].shown;
        for (end = c + 1; end <= raster->width && cells[end].shown == span;)
            end++;
        for (int column = 0; span && column < end - c; column++)
            draw_cell(span, column, end - c, &pen);
        pen_repeat(&pen, STYLE_DIM, "·", span ? 0 : end - c);
    }
}

static void draw_links(const Raster *raster, int rank, Pen pen)
{
    pen_printf(&pen, STYLE_DIM, "%-*s", NAME_WIDTH, "  sends");
    for (const Cell *cell = cells_of(raster, rank) + 1; pen.x < pen.end; cell++)
        pen_text(&pen, STYLE_ACTIVATIONS,
                 cell->sending_ms >= raster->column_ms / 2 ? "░"
                 : cell->sending_ms > 0                    ? "▏"
                                                           : " ");
}

/* The predicted peak, less the activations that are not held at the time. */
static void draw_memory(const Raster *raster, int rank, Pen pen)
{
    const Session *session = &raster->app->shell->session;
    const Prediction *prediction = &session->prediction;
    const Memory *memory = &prediction->ranks[rank].memory;
    const Cell *cells = cells_of(raster, rank);
    double passing_bytes = session->setup->traits & SERVES ? 0 : memory->bytes[MEMORY_ACTIVATIONS];
    double most_bytes = 0, bytes = memory->total - passing_bytes + cells[0].change_bytes;
    for (int r = 0; r < prediction->rank_count; r++)
        most_bytes = fmax(most_bytes, prediction->ranks[r].memory.total);
    pen_printf(&pen, memory_excess_bytes(memory) > 0 ? STYLE_ALARM : STYLE_DIM, "%*s",
               NAME_WIDTH - 1, format_size(memory->total).text);
    pen.x++;
    for (int c = 1; c <= raster->width; c++) {
        bytes += cells[c].change_bytes * session->setup->settings.memory_factor;
        pen_spark(&pen, bytes > memory->capacity ? STYLE_BAD : STYLE_DIM, bytes / most_bytes);
    }
}

static void draw_axis(const Raster *raster, Pen pen)
{
    pen.x += NAME_WIDTH;
    for (int c = 0; c + TICK_COLUMNS * 2 / 3 <= raster->width; c += TICK_COLUMNS) {
        Pen tick = pen_field(&pen, TICK_COLUMNS);
        double ms = raster->start_ms + c * raster->column_ms, unit_ms = ms < 10000 ? 1 : 1000;
        int decimals = (int)CLAMP(ceil(-log10(raster->column_ms / unit_ms)), 0, 5);
        pen_printf(&tick, STYLE_DIM, "│%.*f %s", decimals, ms / unit_ms, unit_ms > 1 ? "s" : "ms");
    }
}

static void draw_legend(const App *app, Pen pen)
{
    const State *now = &app->shell->session.now;
    int cut = shell_active_cut(app->shell);
    bool decodes = prediction_decodes(&app->shell->session.prediction);
    pen_text(&pen, STYLE_FORWARD, decodes ? "D" : "F");
    pen_text(&pen, STYLE_DIM, decodes ? "ecode " : "orward ");
    pen_text(&pen, decodes ? STYLE_WEIGHT_PASS : STYLE_BACKWARD, decodes ? "P" : "B");
    pen_text(&pen, STYLE_DIM, decodes ? "refill " : "ackward ");
    pen_legend(&pen, &(Look){"send", "░", STYLE_ACTIVATIONS});
    if (!decodes)
        pen_legend(&pen, &(Look){"sync", "▒", STYLE_OPTIMIZER});
    pen_text(&pen, STYLE_DIM, "·idle ▃memory  ");
    if (cut) {
        pen_printf(&pen, STYLE_ACCENT, "cut %d ", cut);
        pen_text(&pen, STYLE_DIM, "after ");
        pen_clipped(&pen, STYLE_PLAIN,
                    now->model->layers[now->plan.order[now->plan.first[cut] - 1]].name);
    }
}

static void draw_ranks(const Raster *raster, int cursor, Rect area)
{
    const App *app = raster->app;
    int row = 1;
    for (int rank = raster->first_rank; rank < raster->first_rank + raster->ranks; rank++) {
        Pen pen = pen_at(area, row++), name = pen_field(&pen, NAME_WIDTH);
        pen_text(&name, rank == cursor ? STYLE_CURSOR : STYLE_PLAIN,
                 prediction_rank_name(&app->shell->session.prediction, rank).text);
        draw_work(raster, rank, pen);
        if (shows_links(app))
            draw_links(raster, rank, pen_at(area, row++));
        if (shows_all_memory(app) || rank == cursor)
            draw_memory(raster, rank, pen_at(area, row++));
    }
}

static void draw(App *app, const Scroll *scroll, Rect area)
{
    const Timeline *timeline = &app->timeline;
    Pen top = pen_at(area, 0);
    if (!timeline->spans.count) {
        pen_text(&top, STYLE_WARNING,
                 "There is nothing to draw, or too much: try fewer micro-batches.");
        return;
    }
    Raster raster = {.app = app,
                     .cells = NULL,
                     .width = area.width - NAME_WIDTH,
                     .first_rank = scroll->top,
                     .ranks = MIN(scroll->count - scroll->top, scroll->height),
                     .start_ms = timeline->left * timeline->end_ms};
    raster.column_ms = ldexp(timeline->end_ms, -timeline->zoom) / raster.width;
    raster.cells = NEW(Cell, (size_t)raster.ranks * (raster.width + 1));
    for (const TimeSpan *span = timeline->spans.items;
         span < timeline->spans.items + timeline->spans.count; span++)
        if (!span->replica && span->rank >= raster.first_rank &&
            span->rank < raster.first_rank + raster.ranks)
            paint(&raster, span);
    draw_axis(&raster, top);
    draw_ranks(&raster, scroll->cursor, area);
    draw_legend(app, pen_at(area, area.height - 1));
    free(raster.cells);
}

static void settle(Timeline *timeline, double left)
{
    timeline->left = CLAMP(left, 0, 1 - ldexp(1, -timeline->zoom));
}

static bool pan(App *app, int row, int direction, Error *error)
{
    settle(&app->timeline, app->timeline.left + direction * ldexp(0.25, -app->timeline.zoom));
    return true;
}

void timeline_zoom(App *app, int steps)
{
    Timeline *timeline = &app->timeline;
    double middle = timeline->left + ldexp(0.5, -timeline->zoom);
    timeline->zoom = CLAMP(timeline->zoom + steps, 0, 20);
    /* The start is where a pipeline is most telling, so a window that is there stays there. */
    settle(timeline, timeline->left > 0 ? middle - ldexp(0.5, -timeline->zoom) : 0);
}

static void moved(App *app, int rank)
{
    app->shell->cursor = app->shell->session.now.plan.first[rank];
    app->shell->on_cut = false;
}

static void release(App *app)
{
    free(app->timeline.spans.items);
}

const View timeline_view = {
    .name = "timeline",
    .hints = "? help, +/- zoom, h/l pan, J/K move cut, [/] choose cut, o optimize, Tab view",
    .has_cursor = true,
    .heading_rows = 1,
    .update = update,
    .draw = draw,
    .moved = moved,
    .sideways = pan,
    .release = release};
