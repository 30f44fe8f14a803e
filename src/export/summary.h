/* The phrases that the report and the explorer both use, so that they say the same. */
#ifndef STAGECUT_SUMMARY_H
#define STAGECUT_SUMMARY_H

#include "base/json_writer.h"
#include "export/export.h"

/* What throughput is counted in, as "tokens/s", and how many of those a sample is. */
double summary_unit(const Model *model, const Settings *settings, bool batch_known,
                    const char **unit);
/* "26.1" or "52,300". */
Label summary_figure(double throughput);
/* "26.1 batches/s", "410 samples/s", or for a transformer "52,300 tokens/s". */
Label summary_throughput(const Setup *setup, double samples_per_s);
/* "step 1.20 s" or "period 38.3 ms". */
Label summary_pace(const Prediction *prediction);
/* "fits", "stage 2 is 3.1 GB over", or "memory unknown". */
Label summary_fit(const Setup *setup, const Prediction *prediction);
/* "GPU 3" or "GPU 0-2". */
Label summary_gpus(GpuSpan gpus);
/* "proven best", "within 1.2% of the best", or "" if the optimizer has not run. */
Label summary_outcome(const Outcome *outcome, const Prediction *prediction);
/* The schedule with the settings that matter to it. The caller frees it. */
char *summary_training(const Settings *settings, bool batch_known, int microbatches);
/* The same as members of a JSON object. */
void summary_put_training(JsonWriter *json, const Settings *settings, bool batch_known,
                          int microbatches);

#endif
