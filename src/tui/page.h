/* Text that is wrapped and scrolled. A line that is not indented, after a blank one or at the top,
 * is a heading. */
#ifndef STAGECUT_PAGE_H
#define STAGECUT_PAGE_H

#include "base/string_list.h"
#include "tui/draw.h"

typedef struct {
    char *title, *text;
    bool verbatim; /* to be copied: it is broken only at the screen's edge */
    Strings lines;
    int width;      /* that the lines are for */
    int held_lines; /* while it is unfinished: as many as it had, so that it stays scrolled */
    long revision;  /* of the session that it tells of */
} Page;

void page_set(Page *page, const char *title, const char *text);
/* Replaces the text by the start of a new one. */
void page_set_start(Page *page, const char *text);
void page_free(Page *page);

void page_draw_lines(const Strings *lines, int top, bool headings, Rect area);

#endif
