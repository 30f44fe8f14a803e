/* The typical one of several figures, where a few may be far off. */
#ifndef STAGECUT_MEDIAN_H
#define STAGECUT_MEDIAN_H

/* Sorts `values`, of which none is NAN. Of two in the middle it is the greater; of none, NAN. */
double median_of(double *values, int count);

#endif
