/* The phrases that the report and the explorer both use, so that they say the same. */
#ifndef STAGECUT_SUMMARY_H
#define STAGECUT_SUMMARY_H

#include "export/study.h"
#include "predict/trust.h"

/* What throughput is counted in, as "tokens/s", and how many of those a sample is. Of a request
 * that decodes, only the answer counts. */
double summary_unit(unsigned traits, const Settings *settings, bool batch_known, const char **unit);
/* "26.1" or "52,300". */
Label summary_figure(double throughput);
/* "26.1 batches/s", "410 samples/s", or for a transformer "52,300 tokens/s". */
Label summary_throughput(const Setup *setup, double samples_per_s);
/* "step 1.20 s", "period 38.3 ms" or "TPOT 12.4 ms". */
Label summary_pace(const Prediction *prediction);
/* "fits", "tight", "stage 2 is 3.1 GB over", or "memory unknown". */
Label summary_fit(const Setup *setup, const Prediction *prediction);
/* "GPU 3" or "GPU 0-2". */
Label summary_gpus(GpuSpan gpus);
/* The same or, where ranks differ in kind, "L40S 0-2". */
Label summary_rank_gpus(const Setup *setup, const Placement *placement);
/* "4 x V100-16, 10 GB/s" or "2 x H100 + 2 x L40S". The caller frees it. */
char *summary_hardware(const Study *study);
/* "96 MB, 30.7 ms" and, if the cut has a link of its own, " at 1 GB/s". */
Label summary_cut(const Study *study, int cut);
/* "recompute 2 of 10", "recompute selective", or "". */
Label summary_recomputation(const Study *study, int stage);
/* "1,040 tokens/s/GPU" and "MFU 44%"; "" where they do not apply. */
Label summary_per_gpu(const Prediction *prediction);
Label summary_mfu(const Prediction *prediction);
/* "12.5 days, cost 38,400"; "" without the setting tokens. */
Label summary_budget(const Prediction *prediction);
/* "-4% to +9%"; "" without runs. */
Label summary_range(ErrorRange range);
/* How far to trust the prediction, and why. The caller frees it. */
char *summary_trust(const Setup *setup);
/* Where the optimizer found that no pipeline is best: that, and how far behind the best one is.
 * Else NULL. The caller frees it. */
char *summary_no_pipeline(const Study *study);
/* "proven best", "within 1.2% of the best", or "" if the optimizer has not run. */
Label summary_outcome(const Outcome *outcome, const Prediction *prediction);

/* What the settings alone do not tell. */
typedef struct {
    bool size_known;
    int microbatches;
    double concurrency; /* NAN where nothing decodes */
} Batches;

/* The schedule with the settings that matter to it. The caller frees it. */
char *summary_job(const Settings *settings, Batches batches);
char *summary_schedule(const Study *study);
/* "64 run" or "44 of 64 run". */
Label summary_running(const Serving *serving);
/* "TTFT 210 ms" and "TPOT 12.4 ms"; "" where nothing decodes. */
Label summary_ttft(const Serving *serving);
Label summary_tpot(const Serving *serving);

#endif
