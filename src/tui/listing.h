/* The rows of the layer list, and what is worked out once for all of them. Free of curses. */
#ifndef STAGECUT_LISTING_H
#define STAGECUT_LISTING_H

#include "command/session.h"
#include "tui/fold.h"
#include "tui/gutter.h"

typedef enum { HEAT_TIME, HEAT_KEPT, HEAT_WEIGHTS, HEAT_SEND, HEAT_COUNT } Heat;

/* A stage's heading if first == end; else those positions, all in one stage. */
typedef struct {
    int first, end, stage, group;
    int part; /* from 1: only that item of the layer's Breakdown */
} ListRow;

/* Starts as {0}. */
typedef struct {
    int fold_level;
    ListRow *items;
    int count;
    Folds groups;
    bool *opened;        /* by group */
    Model *model;        /* retained */
    bool *expanded;      /* by layer: its parts have rows */
    unsigned categories; /* a bit for each that a layer of several parts has */
    GutterRow *gutter;
    int lanes, longest_name;
    double most[HEAT_COUNT]; /* in any row; the last is in bytes */
    const char *timing;
    long revision, listing_revision; /* of the session that it is for */
    long rows_revision;              /* grows whenever `items` are made anew */
} Listing;

/* O(1) if nothing has changed, and a quick pass if only cuts have. */
void listing_update(Listing *listing, const Session *session);
void listing_fold(Listing *listing, int level);
void listing_open_group(Listing *listing, int group);
/* Gives the parts of positions first to end - 1 rows of their own or, if they all have them, takes
 * those away. False if there are no parts. */
bool listing_expand(Listing *listing, const Session *session, int first, int end);
void listing_free(Listing *listing);

/* The row of a position, or the heading just before it. O(log rows). */
int listing_find(const Listing *listing, int position, bool heading);
/* Of positions first to end - 1; NAN if unknown. What is sent is in bytes. */
void listing_measure(const Session *session, int first, int end, double values[HEAT_COUNT]);
/* The heading of that column. When serving, what is kept is the cache. */
const char *listing_heat_name(const Session *session, Heat heat);
/* Their time by category. False, and nothing, for recorded layers, which have no parts to tell. */
bool listing_categories(const Session *session, int first, int end, double ms[CATEGORY_COUNT]);
PartCost listing_part(const Session *session, ListRow row);
/* What a layer's row is called: if it was recorded in a module, that module's path. */
const char *listing_name(const Layer *layer);

#endif
