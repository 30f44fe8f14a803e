/* Output formats. Each turns a study into text, and changes nothing. */
#ifndef STAGECUT_EXPORT_H
#define STAGECUT_EXPORT_H

#include "export/study.h"

typedef bool ExportFunction(const Study *study, Buffer *out, Error *error);
/* For what starts a job, whose framework the study tells. */
typedef bool LaunchFunction(const Study *study, Buffer *out, Strings *notes, Error *error);

typedef struct {
    const char *name; /* NULL ends the table */
    const char *description;
    ExportFunction *write;  /* NULL for the options of `target` */
    int target;             /* `write` is called only for a plan that this framework can express */
    LaunchFunction *launch; /* in place of both */
} Exporter;

extern const Exporter export_table[];

/* Appends the study in that format, and adds to `notes` what the format cannot say and the user
 * must see to. A plan that the format cannot express is bad usage. */
bool export_study(const char *format, const Study *study, Buffer *out, Strings *notes,
                  Error *error);
void export_names(Strings *names);

ExportFunction export_report, export_json, export_plan;
ExportFunction export_torch, export_torch_schedule, export_pipedream, export_pipedream_conf;
ExportFunction export_device_map, export_deepspeed, export_dot, export_trace, export_csv;

#endif
