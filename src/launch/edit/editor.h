/* The editor proposes splices, the tidiest first, and keeps the first one after which the text
 * reads as asked and otherwise as before. So no proposal has to be right. */
#ifndef STAGECUT_EDIT_EDITOR_H
#define STAGECUT_EDIT_EDITOR_H

#include "launch/edit.h"

typedef struct {
    const Strings *variables;
    const LaunchEdit *edits, *edit; /* all, and the one being made */
    int edit_count;
    char *text;
    LaunchFile file; /* of `text` */
    size_t work;
    /* What was accepted. It takes the place of `text` once no proposal points into that. */
    char *next_text;
    LaunchFile next_file;
} Editor;

/* verify.c */

/* Does nothing once a proposal has been accepted. */
void propose(Editor *editor, Span span, const char *format, ...) PRINTF_LIKE(3);
/* How many mentions stand in the way of the edit; *first is the one to change next, or NULL. */
int edit_distance(const LaunchFile *file, const LaunchEdit *edit, const LaunchOption **first);
/* Without dashes. */
const char *edit_name(const LaunchEdit *edit);

/* places.c */

enum { MAX_RELATIVES = 4 };

Span point(int at);
int line_start(const char *text, int at);
int line_end(const char *text, int at);
int indentation(const char *text, int at);
bool begins_line(const char *text, int at);
/* The options, with a place in the text, beside which the new one best goes. With a `parent`, only
 * its own keys; else only those of a command line. Returns their count. */
int find_relatives(const Editor *editor, const char *parent,
                   const LaunchOption *relatives[MAX_RELATIVES]);

/* script_edit.c and config_edit.c; `option` is NULL to add one. */
void script_propose(Editor *editor, const LaunchOption *option);
void config_propose(Editor *editor, const LaunchOption *option);
/* The edit's value as a list in brackets; the caller frees it. */
char *config_list(const Editor *editor, bool quoted, const char *separator);

#endif
