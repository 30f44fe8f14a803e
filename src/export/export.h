/* Output formats. Each turns a study into text, and changes nothing. */
#ifndef STAGECUT_EXPORT_H
#define STAGECUT_EXPORT_H

#include "optimize/trial.h"

/* A plan and all that is known of it. Everything is borrowed. */
typedef struct {
    const Setup *setup;
    const Predictor *predictor; /* which last predicted this plan */
    const Plan *plan;
    const Prediction *prediction;
    const Outcome *outcome;
    const Strings *warnings;
    const Trials *remedies; /* for a plan that does not fit; NULL if none were sought */
    const Trials *search;   /* NULL if there has been none */
    const char *baseline;   /* what `gain` is over: "start", "default", "unfit start" */
    double gain;            /* over the starting plan, by the objective, or NAN */
} Study;

typedef bool ExportFunction(const Study *study, Buffer *out, Error *error);

typedef struct {
    const char *name; /* NULL ends the table */
    const char *description;
    ExportFunction *write;
    int target; /* `write` is called only for a plan that this framework can express */
} Exporter;

extern const Exporter export_table[];

/* Appends the study in that format. A plan that the format cannot express is bad usage. */
bool export_study(const char *format, const Study *study, Buffer *out, Error *error);
void export_names(Strings *names);

ExportFunction export_report, export_json, export_plan;
ExportFunction export_megatron, export_torch, export_torch_schedule, export_torchtitan;
ExportFunction export_vllm, export_sglang, export_pipedream, export_pipedream_conf;
ExportFunction export_dot, export_trace, export_csv;

#endif
