/* A linear program in which each of some groups takes a blend of its points, and the step is as
 * long as the longest of some paths. The dual simplex method solves it, so it has at all times a
 * weighted mean of those paths, which it improves. Only that mean is trusted, so rounding cannot
 * make a bound wrong.
 *
 * A path has a slope for each group and axis, and a position a coordinate. Group 0 has no points:
 * its first slope is the path's constant. */
#ifndef STAGECUT_RELAXATION_H
#define STAGECUT_RELAXATION_H

#include "optimize/domains.h"

/* Borrowed. Those of point i begin at items[i * stride]. */
typedef struct {
    const double *items;
    int stride, axes;
} Coordinates;

typedef struct {
    int group; /* 0 for the slack of a row */
    int index; /* of the point, or of the row */
} Column;

/* The first `count` equations make each group's shares add up to one; the others are the rows. */
typedef struct {
    Coordinates points;
    int count, row_count, size;
    double unit_ms;
    double *rows;
    bool *timed;     /* by row: the step bounds it; otherwise 0 does */
    Column *basis;   /* by equation; but the step's time is always at `count` */
    double *inverse; /* of the basis */
    double *values;  /* of its columns */
} Relaxation;

/* It starts with one path, and with the points where that is shortest. It has room for
 * `most_tight` rows that have no slack. */
Relaxation relaxation_new(Coordinates points, const Domains *domains, int most_tight,
                          const double *path, double unit_ms);
Relaxation relaxation_copy(const Relaxation *relaxation);
void relaxation_free(Relaxation *relaxation);
size_t relaxation_bytes(const Relaxation *relaxation);

/* In place of a row that has slack; false if none has. */
bool relaxation_add(Relaxation *relaxation, const double *row, bool timed);
/* One step; false if it is solved, or stuck. It may miss the best mean by about the tolerance.
 * O(size^2 + items). */
bool relaxation_pivot(Relaxation *relaxation, const Domains *domains, double tolerance_ms);

/* What a step costs, for problem_spend(). */
long relaxation_pivot_work(const Relaxation *relaxation, const Domains *domains);

double relaxation_ms(const Relaxation *relaxation);
const double *relaxation_row(const Relaxation *relaxation, int row);
/* The weight of a row in the mean. */
double relaxation_weight(const Relaxation *relaxation, int row);
void relaxation_mean_path(const Relaxation *relaxation, double *path);
/* Adds the other rows, by their weights. No plan makes them positive, so the path stays a bound. */
void relaxation_add_limits(const Relaxation *relaxation, double *path);
void relaxation_position(const Relaxation *relaxation, double *position);

#endif
