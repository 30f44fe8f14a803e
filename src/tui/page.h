/* Text that is wrapped and scrolled. A line that is not indented, after a blank one or at the top,
 * is a heading. */
#ifndef STAGECUT_PAGE_H
#define STAGECUT_PAGE_H

#include "tui/app.h"

void page_set(Page *page, const char *title, const char *text);

void page_draw_lines(const Strings *lines, int top, bool headings, Rect area);

#endif
