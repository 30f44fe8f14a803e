/* Numbers with units, read and written. The program's own units are bytes, bytes per second and
 * milliseconds. NAN stands for unknown and is written as "?". */
#ifndef STAGECUT_UNITS_H
#define STAGECUT_UNITS_H

#include "base/error.h"

/* Each takes the whole of `text`, and refuses what is negative or not finite. A quantity needs its
 * unit unless it is 0. */
bool parse_number(const char *text, double *number, Error *error);
/* With k, M, B or G, or T. */
bool parse_scaled(const char *text, double *number, Error *error);
bool parse_count(const char *text, int least, int most, int *count, Error *error);
bool parse_size(const char *text, double *bytes, Error *error);
/* Above 0; "inf" is allowed. */
bool parse_rate(const char *text, double *bytes_per_s, Error *error);
bool parse_duration(const char *text, double *ms, Error *error);

/* A short string held by value: printf("%s", format_size(n).text). */
typedef struct {
    char text[48];
} Label;

#define NO_LABEL ((Label){""})

Label label_of(const char *format, ...) PRINTF_LIKE(1);
/* Three significant digits, or all the digits before the point. */
Label format_figure(double number);
/* The fewest digits that read back as the same number. */
Label format_exact(double number);
/* 1,234,567 */
Label format_grouped(double number);
/* 1.23 M, with k, M, G, T, P. */
Label format_scaled(double number);
Label format_size(double bytes);
Label format_rate(double bytes_per_s);
Label format_duration(double ms);
/* A ratio of 1.21 is "+21%"; one of 3 or more is "3.00x". */
Label format_gain(double ratio);

#endif
