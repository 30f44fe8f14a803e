/* The explorer's state, and what a view is. */
#ifndef STAGECUT_APP_H
#define STAGECUT_APP_H

#include "command/setting_order.h"
#include "command/shell.h"
#include "tui/layout.h"
#include "tui/listing.h"
#include "tui/overview.h"
#include "tui/page.h"
#include "tui/scroll.h"
#include "tui/terminal.h"

typedef struct App App;

enum { USUAL_MARGIN = 2 };

/* Any callback but draw may be NULL. */
typedef struct {
    const char *name;
    const char *hints;                 /* "KEY what" for the footer, between commas */
    bool shows_stages;                 /* has the strip and the stage panel beside it */
    bool has_cursor;                   /* else moving scrolls */
    int heading_rows;                  /* above its list */
    bool select_edits, sideways_edits; /* they do more than look */
    /* The command that would bring it up to date, if it is stale; asked once for each change. */
    const char *(*catch_up)(App *app);
    void (*gave_way)(App *app);               /* that command was stopped for something else */
    void (*update)(App *app, Scroll *scroll); /* before each use: sets the list's length */
    void (*draw)(App *app, const Scroll *scroll, Rect area);
    void (*moved)(App *app, int row); /* the user has put the cursor there */
    bool (*matches)(App *app, int row, const char *pattern);
    bool (*select)(App *app, int row, Error *error);
    bool (*sideways)(App *app, int row, int direction, Error *error);
    void (*release)(App *app); /* frees what it keeps */
} View;

/* Those before VIEW_TABS have a tab. */
typedef enum {
    VIEW_LAYERS,
    VIEW_COSTS,
    VIEW_TIMELINE,
    VIEW_EXPLAIN,
    VIEW_COMPARE,
    VIEW_SWEEP,
    VIEW_SETTINGS,
    VIEW_MAP,
    VIEW_TABS,
    VIEW_SEARCH = VIEW_TABS,
    VIEW_FRONTIER,
    VIEW_PAGE,
    VIEW_COUNT
} ViewId;

extern const View *const views[VIEW_COUNT];
extern const View layers_view, costs_view, timeline_view, explain_view, compare_view, sweep_view,
    settings_view, map_view, search_view, frontier_view, page_view;

typedef struct {
    Spans spans;
    long revision;
    double end_ms;
    double left; /* the share of the time that lies before the window */
    int zoom;    /* how often the window has been halved */
} Timeline;

/* The mouse holds a cut, or some layers, or nothing. */
typedef struct {
    int cut;        /* or 0 */
    int first, end; /* positions */
    bool in_strip, moved, stuck;
    int x, y;
} Drag;

/* Digits that have been typed: a count for the next key, or the number of a view. */
typedef struct {
    int digits, value; /* no digits if there is none */
    double typed_s;
    bool shown;               /* the view of its last digit, */
    ViewId view, view_before; /* in place of these */
} Count;

/* A cell of the map is this many layers, and this many columns. */
typedef struct {
    int layers, columns;
} MapScale;

/* A question in the footer, and the command that each key stands for. */
typedef struct {
    char *text; /* NULL if none is asked */
    const char *keys;
    const char *commands[2];
    bool insists; /* any other key means no, and nothing more */
} Question;

/* The command under way, and what has come in meanwhile. */
typedef struct {
    bool running, stopped;
    ViewId view;         /* that it brings up to date; VIEW_COUNT if the user asked for it */
    bool repeats_itself; /* it starts again if its view is still shown, so Esc leaves that */
    bool shows_view;     /* it has brought up the view of its result */
    double began_s, heard_s, shown_s;
    char *status;    /* for the footer; NULL until it has taken a while */
    Event press;     /* of the mouse, that a drag would begin with */
    char *next_line; /* a command that waits for its end, or NULL */
    int next_times;
    Event *waiting; /* and the events after that */
    int waiting_count;
} Work;

struct App {
    Shell *shell;
    ViewId view, view_before;
    Scroll scrolls[VIEW_COUNT];
    int margin; /* rows kept in sight around the cursor */
    Layout layout;
    Listing listing;
    Page page, explanation;
    SettingOrder settings; /* the rows of their view */
    Timeline timeline;
    Drag drag;
    Count count;
    Shade shade; /* of the map and the strip */
    MapScale map_scale;
    struct {
        int position, index; /* from 1; 0 if the cursor is on no part */
    } part;
    Question question;
    char *message; /* in the footer until the next key */
    Style message_style;
    char *recovered_path; /* removed once its plan is safe or given up */
    char *pattern;        /* last searched for */
    Work work;

    struct {
        int *rows; /* of the listing, dearest first */
        Heat by;
        long revision;
    } costs;
};

/* Runs a command, and shows what it says or why it failed. During work, one that does more than
 * look is put off until the end of that. */
bool app_run(App *app, const char *line);
/* Likewise up to that many times, as one step of undo. */
bool app_repeat(App *app, const char *line, int times);
/* For work that does not go through app_run(). */
void app_begin_work(App *app);
void app_end_work(App *app);
/* Shows as much of the result as the command under way has. */
void app_show_unfinished(App *app);
void app_show(App *app, ViewId view);
void app_message(App *app, Style style, const char *format, ...) PRINTF_LIKE(3);
/* Lays out the screen and brings the current view up to date. */
void app_update(App *app);
/* Moves the current view's cursor to a row, or scrolls if it has none. */
void app_move_to(App *app, int row);
/* Runs what the current view needs after a change, which may take a while. False if that
 * is nothing. */
bool app_refresh(App *app);
/* The rows of the body that the current view's list has. */
Rect app_list_area(const App *app);

extern const Command explorer_commands[];

#endif
