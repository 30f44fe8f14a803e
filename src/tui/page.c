#include "tui/page.h"

#include "base/alloc.h"
#include "base/text.h"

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
    page->width = page->held_lines = 0;
}

void page_set_start(Page *page, const char *text)
{
    text_replace(&page->text, text);
    page->width = 0;
    page->held_lines = MAX(page->held_lines, page->lines.count);
}

void page_free(Page *page)
{
    free(page->title);
    free(page->text);
    strings_free(&page->lines);
}
