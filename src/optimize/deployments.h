/* The ways to lay a model that decodes over some GPUs, and the search among them. */
#ifndef STAGECUT_DEPLOYMENTS_H
#define STAGECUT_DEPLOYMENTS_H

#include "optimize/trial.h"

typedef struct {
    int tp, ep, etp, ranks, replicas;
} Deployment;

typedef struct {
    Deployment *items;
    int count;
} Deployments;

/* Each tp, way to share out the experts, and number of ranks, with as many replicas as the GPUs
 * allow. `held` is by setting. The shortest pipelines come first. The caller frees `items`. */
Deployments deployments_list(const Trial *now, const bool held[SETTING_COUNT]);
/* With the best cuts that a quick search finds. */
bool deployment_try(Trial *trial, const Request *request, Deployment deployment);
/* The best few that fit, best first. */
Trials deployments_search(const Request *request, const Trial *now, const bool held[SETTING_COUNT]);

#endif
