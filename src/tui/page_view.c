/* The views that show a page: a command's, and the explanation. */
#include "base/alloc.h"
#include "base/text.h"
#include "tui/app.h"

#include <string.h>

static Page *page_of(App *app)
{
    return app->view == VIEW_EXPLAIN ? &app->explanation : &app->page;
}

static void update(App *app, Scroll *scroll)
{
    Page *page = page_of(app);
    if (page->text && page->width != app->layout.body.width) {
        page->width = app->layout.body.width;
        strings_free(&page->lines);
        page->lines = text_wrap(page->text, page->width, page->verbatim);
    }
    scroll->count = MAX(page->lines.count, page->held_lines);
}

static void draw(App *app, const Scroll *scroll, Rect area)
{
    page_draw_lines(&page_of(app)->lines, scroll->top, !page_of(app)->verbatim, area);
}

static bool matches(App *app, int row, const char *pattern)
{
    const Strings *lines = &page_of(app)->lines;
    return row < lines->count && strcasestr(lines->items[row], pattern);
}

static const char *refresh_explanation(App *app)
{
    return app->explanation.revision == app->shell->session.revision ? NULL : "explain";
}

static void forget_explanation(App *app)
{
    app->explanation.revision = 0;
}

static bool close_page(App *app, int row, Error *error)
{
    app_show(app, app->view_before);
    return true;
}

static void release(App *app)
{
    page_free(&app->page);
    page_free(&app->explanation);
}

const View page_view = {.name = "page",
                        .hints = "Esc close, j/k scroll, / find, y copy, : command",
                        .update = update,
                        .draw = draw,
                        .matches = matches,
                        .select = close_page,
                        .release = release};

const View explain_view = {.name = "explain",
                           .hints =
                               "? help, j/k scroll, o optimize, J/K move cut, Tab view, Esc back",
                           .catch_up = refresh_explanation,
                           .gave_way = forget_explanation,
                           .update = update,
                           .draw = draw,
                           .matches = matches};
