/* A linear program in which each cut may be a blend of its points, and the step is as long as the
 * longest of some paths. The dual simplex method solves it, so it has at all times a weighted mean
 * of those paths, which it improves. Only that mean is trusted, so rounding cannot make a bound
 * wrong. */
#ifndef STAGECUT_RELAXATION_H
#define STAGECUT_RELAXATION_H

#include "optimize/domains.h"
#include "optimize/paths.h"

typedef struct {
    int stage; /* of the cut; 0 for the slack of a row */
    int index; /* of the point, or of the row */
} Column;

/* The first `count` equations make each cut's shares add up to one; the others are the rows. */
typedef struct {
    const CutPoints *points;
    int count, row_count, size;
    double unit_ms;
    Slopes *rows;    /* `count` for each */
    bool *timed;     /* by row: the step bounds it; otherwise 0 does */
    Column *basis;   /* by equation; but the step's time is always at `count` */
    double *inverse; /* of the basis */
    double *values;  /* of its columns */
} Relaxation;

/* It starts with one path, and with the cuts where that is shortest. */
Relaxation relaxation_new(const CutPoints *points, const Domains *domains, const Slopes *path,
                          double unit_ms);
Relaxation relaxation_copy(const Relaxation *relaxation);
void relaxation_free(Relaxation *relaxation);
size_t relaxation_bytes(const Relaxation *relaxation);

/* In place of a row that has slack; false if none has. */
bool relaxation_add(Relaxation *relaxation, const Slopes *row, bool timed);
/* One step; false if it is solved, or stuck. It may miss the best mean by about the tolerance.
 * O(size^2 + items). */
bool relaxation_pivot(Relaxation *relaxation, const Domains *domains, double tolerance_ms);

double relaxation_ms(const Relaxation *relaxation);
/* The weight of a row in the mean. */
double relaxation_weight(const Relaxation *relaxation, int row);
void relaxation_mean_path(const Relaxation *relaxation, Slopes *path);
void relaxation_position(const Relaxation *relaxation, Slopes *position);

#endif
