/* The parts of the screen around the current view. */
#ifndef STAGECUT_PANELS_H
#define STAGECUT_PANELS_H

#include "tui/app.h"

/* header.c: the answer, which is always on screen. */
void draw_header(const App *app, Rect area);

/* footer.c */
void draw_tabs(const App *app, Rect area);
/* The view whose tab is at that column, or VIEW_TABS. */
ViewId tab_at(int x);
/* A long message grows upwards from `area`. */
void draw_footer(const App *app, Rect area);

/* strip.c: the whole model in one row. */
void draw_strip(const App *app, Rect area);
/* The position whose start is nearest to that column. */
int strip_position_at(const App *app, int x);
/* The cut whose mark is at or beside that column, or 0. */
int strip_cut_at(const App *app, int x);

/* stage_panel.c: time and memory by rank. */
void draw_stages(const App *app, Rect area);
/* The rank shown on that row of the screen, or -1. */
int stages_rank_at(const App *app, int y);

/* inspector.c: all about the layer or the cut at the cursor. */
void draw_inspector(const App *app, Rect area);
void inspector_text(const Shell *shell, Buffer *text);

#endif
