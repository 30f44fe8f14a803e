/* Measured serving runs, and what stagecut predicts for them. */
#ifndef STAGECUT_SERVED_H
#define STAGECUT_SERVED_H

#include "accuracy/runs.h"

typedef enum {
    SERVED_TPOT,
    SERVED_TTFT,
    SERVED_THROUGHPUT,
    SERVED_KV_TOKENS,
    SERVED_WEIGHTS,
    SERVED_FIGURES
} ServedFigure;

/* The columns that hold them. */
extern const char *const served_names[SERVED_FIGURES];

typedef struct {
    Label set;
    char *id, *model;
    Session *session;
    double measured[SERVED_FIGURES], predicted[SERVED_FIGURES]; /* NAN if not known */
    bool out_of_memory, fits;
    Label like; /* the GPU that its own is like, or "" */
} ServedRun;

typedef struct {
    ServedRun *items;
    int count;
    Strings sets;
} ServedRuns;

/* Reads runs.csv and capacity.csv of FOLDER/serving, and predicts them. Free them in any case. */
bool served_read(const char *folder, ServedRuns *runs, Error *error);
void served_free(ServedRuns *runs);
/* Predicts it again, with these in place of the catalog's. */
void served_predict(ServedRun *run, const Constants *constants);
Score served_score(const ServedRuns *runs, const char *set, ServedFigure figure);
/* The runs that ran and do not fit, or that ran out of memory and do. */
int served_misjudged(const ServedRuns *runs, bool out_of_memory);
void served_print(const ServedRuns *runs, const char *title);
void served_print_rows(const ServedRuns *runs);

#endif
