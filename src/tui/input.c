#include "tui/input.h"

#include "base/alloc.h"

#include <curses.h>

/* Mouse reports are parsed here, because curses stops at column 222 under some TERMs and loses a
 * press when several reports arrive together. */
enum { KEY_SGR_MOUSE = KEY_MAX + 1000, KEY_OLD_MOUSE, SEQUENCE_MS = 200 };

void input_define_keys(void)
{
    static const struct {
        const char *sequence;
        int key;
    } keys[] = {{"\033[<", KEY_SGR_MOUSE}, {"\033[M", KEY_OLD_MOUSE}, {"\033[A", KEY_UP},
                {"\033[B", KEY_DOWN},      {"\033[C", KEY_RIGHT},     {"\033[D", KEY_LEFT},
                {"\033[H", KEY_HOME},      {"\033OH", KEY_HOME},      {"\033[1~", KEY_HOME},
                {"\033[F", KEY_END},       {"\033OF", KEY_END},       {"\033[4~", KEY_END},
                {"\033[5~", KEY_PPAGE},    {"\033[6~", KEY_NPAGE},    {"\033[3~", KEY_DC},
                {"\033[Z", KEY_BTAB},      {"\033OP", KEY_F(1)},      {"\033[1;2A", KEY_SR},
                {"\033[1;2B", KEY_SF}};
    for (int i = 0; i < COUNT_OF(keys); i++)
        define_key(keys[i].sequence, keys[i].key);
}

static int next_byte(int timeout_ms)
{
    timeout(timeout_ms);
    return getch();
}

static Event mouse_event(int button, int column, int row, bool released)
{
    Event event = {.x = column - 1, .y = row - 1};
    if (button & 64 && (button & 3) < 2)
        return (Event){.type = EVENT_WHEEL, .key = button & 1 ? 1 : -1, .x = event.x, .y = event.y};
    if (released)
        event.type = EVENT_RELEASE;
    else if ((button & 3) == 0 && button < 64)
        event.type = button & 32 ? EVENT_DRAG : EVENT_PRESS;
    return event;
}

static Event read_sgr_mouse(void)
{
    int numbers[3] = {0}, field = 0;
    for (;;) {
        int c = next_byte(SEQUENCE_MS);
        if (c >= '0' && c <= '9' && numbers[field] < 100000)
            numbers[field] = 10 * numbers[field] + c - '0';
        else if (c == ';' && field < 2)
            field++;
        else if (c == 'M' || c == 'm')
            return mouse_event(numbers[0], numbers[1], numbers[2], c == 'm');
        else
            return (Event){EVENT_NONE};
    }
}

static Event read_old_mouse(void)
{
    int numbers[3];
    for (int i = 0; i < 3; i++)
        if ((numbers[i] = next_byte(SEQUENCE_MS) - 32) < 0)
            return (Event){EVENT_NONE};
    return mouse_event(numbers[0], numbers[1], numbers[2], numbers[0] == 3);
}

/* The letters of a sequence that we do not know must not be taken for keys. */
static Event read_escape(void)
{
    int c = next_byte(0);
    if (c != '[') {
        if (c != ERR)
            ungetch(c);
        return (Event){EVENT_KEY, KEY_ESCAPE};
    }
    do
        c = next_byte(SEQUENCE_MS);
    while (c >= ' ' && c < '@');
    return (Event){EVENT_NONE};
}

static Event read_event(int key)
{
    switch (key) {
    case KEY_SGR_MOUSE:
        return read_sgr_mouse();
    case KEY_OLD_MOUSE:
        return read_old_mouse();
    case KEY_ESCAPE:
        return read_escape();
    case KEY_RESIZE:
        return (Event){EVENT_RESIZE};
    default:
        return (Event){EVENT_KEY, key == '\n' || key == KEY_ENTER ? '\r' : key};
    }
}

Event input_next(void)
{
    Event event = {EVENT_NONE};
    for (int key; event.type == EVENT_NONE && (key = next_byte(0)) != ERR;)
        event = read_event(key);
    return event;
}
