#define NCURSES_WIDECHAR 1
#include "tui/draw.h"

#include "base/alloc.h"
#include "base/text.h"

#include <curses.h>
#include <langinfo.h>
#include <math.h>
#include <string.h>
#include <wchar.h>

enum { NONE = -1 };

/* Colours are mid tones, which read on light and dark backgrounds alike. */
static const struct {
    short text, ground;             /* of 256 */
    short basic_text, basic_ground; /* of 8 */
    attr_t with_colour, without;
} looks[STYLE_COUNT] = {
    [STYLE_PLAIN] = {NONE, NONE, NONE, NONE},
    [STYLE_DIM] = {244, NONE, NONE, NONE},
    [STYLE_BOLD] = {NONE, NONE, NONE, NONE, A_BOLD, A_BOLD},
    [STYLE_ACCENT] = {39, NONE, COLOR_CYAN, NONE, A_BOLD, A_BOLD},
    [STYLE_GOOD] = {35, NONE, COLOR_GREEN, NONE, A_BOLD},
    [STYLE_WARNING] = {172, NONE, COLOR_YELLOW, NONE, A_BOLD, A_BOLD},
    [STYLE_BAD] = {203, NONE, COLOR_RED, NONE, A_BOLD, A_BOLD},
    [STYLE_ALARM] = {231, 160, COLOR_WHITE, COLOR_RED, A_BOLD, A_BOLD | A_REVERSE},
    [STYLE_CURSOR] = {231, 25, COLOR_WHITE, COLOR_BLUE, A_BOLD, A_REVERSE},
    [STYLE_CUT] = {67, NONE, COLOR_BLUE, NONE},
    [STYLE_WEIGHTS] = {33, NONE, COLOR_BLUE, NONE},
    [STYLE_GRADIENTS] = {37, NONE, COLOR_CYAN, NONE},
    [STYLE_OPTIMIZER] = {134, NONE, COLOR_MAGENTA, NONE},
    [STYLE_ACTIVATIONS] = {214, NONE, COLOR_YELLOW, NONE},
    [STYLE_ATTENTION] = {208, NONE, COLOR_YELLOW, NONE},
    [STYLE_MLP] = {32, NONE, COLOR_BLUE, NONE},
    [STYLE_EXPERTS] = {71, NONE, COLOR_GREEN, NONE},
    [STYLE_COMMUNICATION] = {170, NONE, COLOR_MAGENTA, NONE},
    [STYLE_FORWARD] = {231, 32, COLOR_WHITE, COLOR_BLUE},
    [STYLE_FORWARD_ODD] = {231, 25, COLOR_BLACK, COLOR_CYAN},
    [STYLE_BACKWARD] = {16, 71, COLOR_BLACK, COLOR_GREEN, 0, A_REVERSE},
    [STYLE_BACKWARD_ODD] = {231, 28, COLOR_WHITE, COLOR_GREEN, 0, A_REVERSE},
    [STYLE_WEIGHT_PASS] = {16, 179, COLOR_BLACK, COLOR_YELLOW, 0, A_UNDERLINE},
    [STYLE_HEAT] = {61, NONE, COLOR_BLUE, NONE},
    {32, NONE, COLOR_BLUE, NONE},
    {37, NONE, COLOR_CYAN, NONE},
    {71, NONE, COLOR_GREEN, NONE},
    {142, NONE, COLOR_YELLOW, NONE},
    {214, NONE, COLOR_YELLOW, NONE},
    {202, NONE, COLOR_RED, NONE},
    {196, NONE, COLOR_RED, NONE},
};

/* Every glyph that we draw, above its stand-in. */
static const wchar_t fancy[] = L"█▉▊▋▌▍▎▏▓▒░·▁▂▃▄▅▆▇━─│┃●○╮╯┤┼┊⇕◀▸▲…×→•▞";
static const char plain[] = "#####|||%=:._.:-=+*=-||*o.'++:|<>^~x>*@";

/* Curses has one screen, and these describe it. */
static bool unicode, coloured;

void draw_init(void)
{
    const char *no_colour = getenv("NO_COLOR");
    unicode = text_equal(nl_langinfo(CODESET), "UTF-8") && !text_starts(termname(), "vt");
    coloured = has_colors() && !(no_colour && *no_colour) && start_color() == OK &&
               use_default_colors() == OK;
    for (short s = 1; coloured && s < STYLE_COUNT; s++)
        if (COLORS >= 256)
            init_pair(s, looks[s].text, looks[s].ground);
        else
            init_pair(s, looks[s].basic_text, looks[s].basic_ground);
}

bool draw_has_colour(void)
{
    return coloured;
}

Style heat_style(double share)
{
    return STYLE_HEAT + (share > 0 ? (int)MIN(share * HEAT_LEVELS, HEAT_LEVELS - 1) : 0);
}

/* Takes a character from the text, as it will be shown. */
static wchar_t next_shown(const char **text, int *width)
{
    uint32_t character = text_next(text);
    *width = 1;
    if (text_is_control(character))
        return character == '\t' || character == '\n' ? L' ' : L'?';
    if (character < 0x80)
        return (wchar_t)character;
    const wchar_t *glyph = unicode ? NULL : wcschr(fancy, (wchar_t)character);
    if (!unicode)
        return glyph ? (wchar_t)plain[glyph - fancy] : L'?';
    *width = text_columns(character);
    return wcwidth((wchar_t)character) < 0 ? L'?' : (wchar_t)character;
}

int draw_width(const char *text)
{
    int total = 0;
    for (int width; *text; total += width)
        next_shown(&text, &width);
    return total;
}

Pen pen_at(Rect area, int row)
{
    bool inside = row >= 0 && row < area.height;
    return (Pen){area.y + row, area.x, inside ? area.x + area.width : area.x};
}

Pen pen_field(Pen *pen, int width)
{
    Pen field = {pen->y, pen->x, CLAMP(pen->x + width, pen->x, pen->end)};
    pen->x = field.end;
    return field;
}

static void use_style(Style style)
{
    attr_set(coloured ? looks[style].with_colour : looks[style].without, coloured ? style : 0,
             NULL);
}

void pen_text(Pen *pen, Style style, const char *text)
{
    use_style(style);
    for (int width; *text; pen->x += width) {
        wchar_t shown = next_shown(&text, &width);
        if (pen->x + width > pen->end)
            return;
        if (width)
            mvaddnwstr(pen->y, pen->x, &shown, 1);
    }
}

void pen_printf(Pen *pen, Style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    pen_text(pen, style, text);
    free(text);
}

void pen_clipped(Pen *pen, Style style, const char *text)
{
    bool fits = draw_width(text) <= pen->end - pen->x;
    pen->end -= !fits;
    pen_text(pen, style, text);
    pen->end += !fits;
    pen_text(pen, style, fits ? "" : "…");
}

void pen_tail(Pen *pen, Style style, const char *text)
{
    int excess = draw_width(text) - (pen->end - pen->x);
    if (excess > 0) {
        pen_text(pen, style, "…");
        for (int width; *text && excess >= 0; excess -= width)
            next_shown(&text, &width);
    }
    pen_text(pen, style, text);
}

void pen_right(Pen *pen, Style style, const char *text)
{
    Pen field = {pen->y, MAX(pen->x, pen->end - draw_width(text)), pen->end};
    pen->end = field.x;
    pen_text(&field, style, text);
}

void pen_repeat(Pen *pen, Style style, const char *glyph, int count)
{
    int width;
    wchar_t shown = next_shown(&glyph, &width);
    use_style(style);
    move(pen->y, pen->x);
    for (count = MIN(count, pen->end - pen->x); count > 0; count--, pen->x++)
        addnwstr(&shown, 1);
}

void pen_fill(Pen *pen, Style style, const char *glyph)
{
    pen_repeat(pen, style, glyph, pen->end - pen->x);
}

void pen_bar(Pen *pen, const Segment *segments, int count)
{
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    int start = pen->x, width = pen->end - pen->x, fine = 0;
    const Segment *largest = NULL;
    double reached = 0;
    for (const Segment *segment = segments; segment < segments + count; segment++) {
        if (!(segment->share > 0))
            continue;
        reached = MIN(1, reached + segment->share);
        fine = MAX(1, (int)lround(8 * reached * width));
        int columns = count == 1 ? fine / 8 : (fine + 4) / 8;
        pen_repeat(pen, segment->style, segment->glyph, start + columns - pen->x);
        if (!largest || segment->share > largest->share)
            largest = segment;
    }
    if (largest && (count == 1 || pen->x == start))
        pen_text(pen, largest->style, eighths[fine % 8]);
}

void pen_legend(Pen *pen, const Look *look)
{
    pen_text(pen, look->style, look->glyph);
    pen_printf(pen, STYLE_DIM, "%s ", look->name);
}

void pen_spark(Pen *pen, Style style, double share)
{
    static const char *const heights[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    pen_text(pen, style, heights[heat_style(share) - STYLE_HEAT]);
}

void pen_cell(Pen *pen, double value, double most, bool at_cursor)
{
    if (isnan(value))
        pen_text(pen, at_cursor ? STYLE_CURSOR : STYLE_DIM, "?");
    else
        pen_spark(pen, at_cursor ? STYLE_CURSOR : heat_style(value / most), value / most);
}
