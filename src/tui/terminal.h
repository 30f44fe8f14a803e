/* The terminal: curses, the mouse, signals, and putting everything back however the program ends.
 */
#ifndef STAGECUT_TERMINAL_H
#define STAGECUT_TERMINAL_H

#include "base/buffer.h"
#include "tui/input.h"

/* If the program crashes, `rescue` is called with `context` once the terminal is put back. */
bool terminal_open(void (*rescue)(void *context), void *context, Error *error);
/* Returns the signal that asked the program to end, or 0. */
int terminal_close(void);

/* Waits that many ms for an event or, if negative, for ever. */
Event terminal_wait(int timeout_ms);
/* Off lets the terminal select text. */
void terminal_mouse(bool on);
void terminal_suspend(void);
/* Gives the terminal to a program until it ends. Returns its exit status, or -1. */
int terminal_lend(char *const *arguments);
/* Puts the text on the user's clipboard, through OSC 52. */
void terminal_copy(const char *text);

#endif
