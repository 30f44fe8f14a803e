/* Text that is wrapped and scrolled. A line that is not indented, after a blank one or at the top,
 * is a heading. */
#ifndef STAGECUT_PAGE_H
#define STAGECUT_PAGE_H

#include "tui/app.h"

void page_set(Page *page, const char *title, const char *text);
/* Wraps it, if it is not wrapped to that width already. */
void page_fit(Page *page, int width, Scroll *scroll);
void page_free(Page *page);

/* Broken between words, with a hanging indent; or, if `verbatim`, exactly at the edge. */
Strings page_wrap(const char *text, int width, bool verbatim);
void page_draw_lines(const Strings *lines, int top, bool headings, Rect area);

#endif
