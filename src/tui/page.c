#include "tui/page.h"

#include "base/alloc.h"
#include "base/text.h"

#include <string.h>

/* A continuation lines up with the last column of the line: what follows its last wide gap. */
static int hanging_indent(const char *line, int length, int width)
{
    int indent = 0;
    for (int i = 2; i < MIN(length, width / 2); i++)
        if (line[i] != ' ' && line[i - 1] == ' ' && line[i - 2] == ' ')
            indent = i;
    return indent;
}

Strings page_wrap(const char *text, int width, bool verbatim)
{
    Strings lines = {0};
    for (int indent = 0, hang = 0; *text;) {
        int length = draw_fit(text, width - indent, !verbatim);
        if (!indent && !verbatim)
            hang = hanging_indent(text, length, width);
        strings_add(&lines, "%*s%.*s", indent, "", length, text);
        text += length;
        indent = *text == '\n' ? 0 : hang;
        text += *text == '\n' ? 1 : verbatim ? 0 : strspn(text, " ");
    }
    return lines;
}

void page_draw_lines(const Strings *lines, int top, bool headings, Rect area)
{
    for (int i = top; i < MIN(lines->count, top + area.height); i++) {
        Pen pen = pen_at(area, i - top);
        bool heading = headings && lines->items[i][0] != ' ' && (!i || !*lines->items[i - 1]) &&
                       i + 1 < lines->count && lines->items[i + 1][0] == ' ';
        pen_text(&pen, heading ? STYLE_ACCENT : STYLE_PLAIN, lines->items[i]);
    }
}

void page_set(Page *page, const char *title, const char *text)
{
    text_replace(&page->title, title);
    text_replace(&page->text, text);
    page->width = 0;
}

void page_fit(Page *page, int width, Scroll *scroll)
{
    if (page->width != width) {
        strings_free(&page->lines);
        page->lines = page_wrap(page->text, page->width = width, page->verbatim);
    }
    scroll->count = page->lines.count;
}

void page_free(Page *page)
{
    free(page->title);
    free(page->text);
    strings_free(&page->lines);
}

static void update(App *app, Scroll *scroll)
{
    page_fit(&app->page, app->layout.body.width, scroll);
}

static void draw(App *app, const Scroll *scroll, Rect area)
{
    page_draw_lines(&app->page.lines, scroll->top, !app->page.verbatim, area);
}

static bool matches(App *app, int row, const char *pattern)
{
    return strcasestr(app->page.lines.items[row], pattern);
}

static bool close_page(App *app, int row, Error *error)
{
    app_show(app, app->view_before);
    return true;
}

static void release(App *app)
{
    page_free(&app->page);
}

const View page_view = {.name = "page",
                        .hints = "Esc close, j/k scroll, / find, y copy, : command",
                        .update = update,
                        .draw = draw,
                        .matches = matches,
                        .select = close_page,
                        .release = release};
