/* Opens a file of any supported format, which is told by its content. */
#ifndef STAGECUT_READ_H
#define STAGECUT_READ_H

#include "base/progress.h"
#include "model/plan.h"
#include "settings/settings.h"

#define EXAMPLE_PREFIX "example:"

typedef struct {
    char *name;
    Settings settings;
    Plan plan;
} KeptPlan;

typedef struct {
    KeptPlan *items;
    int count;
} KeptPlans;

void kept_plans_free(KeptPlans *kept);

/* What a file held. The caller owns it. */
typedef struct {
    Model *model;
    Settings settings; /* saved with it */
    Plan plan;         /* no stages if it has none */
    KeptPlans kept;    /* saved beside it */
    bool is_plan;      /* the file is a saved plan */
    bool has_job;      /* the job and the log that the settings name have been read */
} Document;

/* `path` may be "-", or "example:NAME". `settings` supply what the file leaves unsaid; if they name
 * a profile, its times are put on the model. On failure there is nothing to free. */
bool read_document(const char *path, const Settings *settings, const Progress *progress,
                   Document *document, Error *error);
/* The same, but for no job, log or profile. */
bool read_model_only(const char *path, const Settings *settings, Document *document, Error *error);
/* As read_document(), for text that is already in memory, and tidy. */
bool read_document_text(const char *name, const char *text, const Settings *settings,
                        Document *document, Error *error);
void document_free(Document *document);

/* Builds the model anew if the settings put its towers elsewhere. A plan that is then for other
 * layers is freed. */
bool read_towers(Model **model, Plan *plan, const Settings *settings, Error *error);

/* A copy of `graph` with the times of the profiler table, trace or capture that `settings` name. */
Model *read_profile_onto(const Model *graph, const Settings *settings, const Progress *progress,
                         Error *error);
/* The same for a profile that is already in memory, and a graph of recorded layers. */
Model *read_profile_text_onto(const Model *graph, const char *name, const char *text,
                              const Settings *settings, Error *error);

/* Fills in hardware_text from the built-in cluster or the file that `hardware` names. */
bool read_hardware(Settings *settings, Error *error);

#endif
