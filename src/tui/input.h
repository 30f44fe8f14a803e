/* Keys and mouse reports, from the bytes that curses reads. */
#ifndef STAGECUT_INPUT_H
#define STAGECUT_INPUT_H

#define CONTROL(letter) ((letter)&0x1F)
enum { KEY_ESCAPE = 27 };

typedef enum {
    EVENT_NONE, /* the time ran out */
    EVENT_KEY,
    EVENT_PRESS,
    EVENT_DRAG,
    EVENT_RELEASE,
    EVENT_WHEEL,
    EVENT_RESIZE,
    EVENT_HANGUP, /* or another signal to end; it is reported from then on */
} EventType;

typedef struct {
    EventType type;
    int key; /* a byte or a curses key; for the wheel, -1 or 1 */
    int x, y;
} Event;

/* Teaches curses what terminals really send, whatever TERM says. */
void input_define_keys(void);
/* The next event that has arrived, or EVENT_NONE. */
Event input_next(void);

#endif
