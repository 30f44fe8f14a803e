/* What a file held. */
#ifndef STAGECUT_DOCUMENT_H
#define STAGECUT_DOCUMENT_H

#include "model/plan.h"
#include "settings/settings.h"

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

/* The caller owns it. */
typedef struct {
    Model *model;
    Settings settings; /* saved with it */
    Plan plan;         /* no stages if it has none */
    KeptPlans kept;    /* saved beside it */
    bool is_plan;      /* the file is a saved plan */
    bool has_job;      /* the job and the log that the settings name have been read */
} Document;

void document_free(Document *document);

#endif
