/* Trials side by side, in words that the explorer and the printed tables share. */
#ifndef STAGECUT_TRIAL_TABLE_H
#define STAGECUT_TRIAL_TABLE_H

#include "base/json_writer.h"
#include "optimize/trial.h"

/* In tokens, samples or batches per second, as *unit says. */
double trial_throughput(const Trial *trial, const char **unit);
/* "pp=4 dp=2 tp=8 1f1b m=16 split 9,8,8,9". The caller frees it. */
char *trial_describe(const Trial *trial);

/* Gains are over `samples_per_s`. */
void trials_print(const Trials *trials, double samples_per_s, Buffer *out);
void trials_put_json(const Trials *trials, JsonWriter *json, const char *key);
/* Of plans that decode: their degrees alone, and a table of what each GPU and each user gets. */
Label trial_degrees(const Trial *trial);
void trials_print_frontier(const Trials *trials, Buffer *out);

#endif
