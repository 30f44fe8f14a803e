/* Output formats. Each turns a study into text, and changes nothing. */
#ifndef STAGECUT_EXPORT_H
#define STAGECUT_EXPORT_H

#include "export/study.h"

typedef bool ExportFunction(const Study *study, Buffer *out, Error *error);

typedef struct {
    const char *name; /* NULL ends the table */
    const char *description;
    ExportFunction *write; /* NULL for the options of `target` */
    int target;            /* `write` is called only for a plan that this framework can express */
} Exporter;

extern const Exporter export_table[];

typedef struct {
    Setup setup;
    Study study;
} ChosenStudy;

/* No framework knows recompute auto, so this study's settings are what that chose. The caller frees
 * those; the rest is borrowed. */
const Study *study_as_chosen(const Study *study, ChosenStudy *chosen);

/* Appends the study in that format. A plan that the format cannot express is bad usage. */
bool export_study(const char *format, const Study *study, Buffer *out, Error *error);
/* A note on the settings that matter to the job and that the format lacks, or NULL. The caller
 * frees it. */
char *export_left_out(const char *format, const Study *study);
void export_names(Strings *names);

ExportFunction export_report, export_json, export_plan;
ExportFunction export_torch, export_torch_schedule, export_pipedream, export_pipedream_conf;
ExportFunction export_command, export_device_map, export_deepspeed, export_job, export_dot,
    export_trace, export_csv;

#endif
