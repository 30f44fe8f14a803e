/* The : and / prompts. readline stays behind this file; as its state is global, so is theirs. */
#ifndef STAGECUT_PROMPT_H
#define STAGECUT_PROMPT_H

#include "command/shell.h"
#include "tui/draw.h"

/* Loads the history. */
void prompt_init(const Shell *shell);
/* Saves it. */
void prompt_finish(void);

/* `text` starts with ':' or '/', and may go on with the start of the line. */
void prompt_open(const char *text);
bool prompt_is_open(void);
/* Takes a key. Once the line is entered, returns the command, which the caller frees. */
char *prompt_feed(int key);
/* Completions, or help for the command being typed, go above `area`. */
void prompt_draw(Rect area);

#endif
