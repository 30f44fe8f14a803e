#include "tui/scroll.h"

#include "base/alloc.h"

static int fitted_margin(const Scroll *scroll, int margin)
{
    return CLAMP(margin, 0, (scroll->height - 1) / 2);
}

static int last_top(const Scroll *scroll)
{
    return MAX(0, scroll->count - scroll->height);
}

void scroll_follow(Scroll *scroll, int margin)
{
    margin = fitted_margin(scroll, margin);
    scroll->cursor = CLAMP(scroll->cursor, 0, scroll->count - 1);
    int lowest = scroll->cursor + margin - scroll->height + 1;
    scroll->top = MIN(MAX(scroll->top, lowest), scroll->cursor - margin);
    scroll->top = CLAMP(scroll->top, 0, last_top(scroll));
}

void scroll_window(Scroll *scroll, int rows, int margin)
{
    margin = fitted_margin(scroll, margin);
    scroll->top = CLAMP(scroll->top + rows, 0, last_top(scroll));
    if (scroll->top > 0)
        scroll->cursor = MAX(scroll->cursor, scroll->top + margin);
    if (scroll->top < last_top(scroll))
        scroll->cursor = MIN(scroll->cursor, scroll->top + scroll->height - 1 - margin);
}
