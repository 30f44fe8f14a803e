/* Drawing: styles, glyphs with their ASCII stand-ins, text and bars. All text passes through
 * pen_text(), which lets no control code reach the terminal. */
#ifndef STAGECUT_DRAW_H
#define STAGECUT_DRAW_H

#include "base/wrap.h"

typedef struct {
    int x, y, width, height;
} Rect;

enum { HEAT_LEVELS = 8 };

typedef enum {
    STYLE_PLAIN,
    STYLE_DIM,
    STYLE_BOLD,
    STYLE_ACCENT,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_BAD,
    STYLE_ALARM,
    STYLE_CURSOR,
    STYLE_CUT,
    STYLE_WEIGHTS,
    STYLE_GRADIENTS,
    STYLE_OPTIMIZER,
    STYLE_ACTIVATIONS,
    STYLE_ATTENTION,
    STYLE_MLP,
    STYLE_EXPERTS,
    STYLE_COMMUNICATION,
    STYLE_FORWARD,
    STYLE_FORWARD_ODD,
    STYLE_BACKWARD,
    STYLE_BACKWARD_ODD,
    STYLE_WEIGHT_PASS,
    STYLE_HEAT,
    STYLE_COUNT = STYLE_HEAT + HEAT_LEVELS
} Style;

/* Writes along one row, from x up to but not including `end`. */
typedef struct {
    int y, x, end;
} Pen;

/* Looks at the terminal, the locale and NO_COLOR. */
void draw_init(void);
bool draw_has_colour(void);
Style heat_style(double share);

Pen pen_at(Rect area, int row);
/* Takes the next `width` columns, as a pen of their own. */
Pen pen_field(Pen *pen, int width);
void pen_text(Pen *pen, Style style, const char *text);
void pen_printf(Pen *pen, Style style, const char *format, ...) PRINTF_LIKE(3);
/* Ends with an ellipsis if it does not fit. */
void pen_clipped(Pen *pen, Style style, const char *text);
/* Likewise, but it is the start that gives way. */
void pen_tail(Pen *pen, Style style, const char *text);
/* At the far end; the pen then ends before it. */
void pen_right(Pen *pen, Style style, const char *text);
/* `glyph` is one character. */
void pen_repeat(Pen *pen, Style style, const char *glyph, int count);
void pen_fill(Pen *pen, Style style, const char *glyph);

typedef struct {
    double share; /* of the whole bar */
    Style style;
    const char *glyph;
} Segment;

/* How one share of a bar is drawn and named in its legend. */
typedef struct {
    const char *name, *glyph;
    Style style;
} Look;

static inline Segment look_segment(const Look *look, double share)
{
    return (Segment){share, look->style, look->glyph};
}

void pen_legend(Pen *pen, const Look *look);

/* Segments end to end across the pen; those that do not fit are cut off. A lone segment of full
 * blocks is drawn to an eighth of a column, and so is a bar too short to divide. */
void pen_bar(Pen *pen, const Segment *segments, int count);
/* One column, as high as `share`. */
void pen_spark(Pen *pen, Style style, double share);
/* The same in the colour of its heat; "?" if the value is unknown. */
void pen_cell(Pen *pen, double value, double most, bool at_cursor);

int draw_width(const char *text);

#endif
