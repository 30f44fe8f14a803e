#include "read/document.h"

#include <stdlib.h>

void kept_plans_free(KeptPlans *kept)
{
    for (int i = 0; i < kept->count; i++) {
        KeptPlan *item = &kept->items[i];
        free(item->name);
        settings_free(&item->settings);
        plan_free(&item->plan);
    }
    free(kept->items);
    *kept = (KeptPlans){0};
}

void document_free(Document *document)
{
    model_release(document->model);
    settings_free(&document->settings);
    plan_free(&document->plan);
    kept_plans_free(&document->kept);
    *document = (Document){0};
}
