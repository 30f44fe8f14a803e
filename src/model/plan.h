/* A plan: the layers listed in a topological order, cut into stages. A "position" is a place in
 * that list. Cut i, from 1, lies between stages i - 1 and i. A plan owns its arrays. */
#ifndef STAGECUT_PLAN_H
#define STAGECUT_PLAN_H

#include "model/model.h"

typedef struct {
    int layer_count, stage_count;
    int *order;    /* by position: the layer */
    int *first;    /* by stage: its first position; first[stage_count] is layer_count */
    int *replicas; /* by stage */
    /* Limits on the optimizer. */
    bool *pinned;    /* by position: the layers before it and the rest never share a stage */
    bool *forbidden; /* by layer: it stays with plan_partner() */
} Plan;

/* One stage, in the model's order. */
Plan plan_new(int layer_count);
Plan plan_copy(const Plan *plan);
void plan_free(Plan *plan);
bool plan_same_order(const Plan *a, const Plan *b);
/* The same order too; replicas and marks may differ. */
bool plan_same_cuts(const Plan *a, const Plan *b);
bool plan_equal(const Plan *a, const Plan *b);

/* Cuts the list anew into stages of these sizes, each with one replica. */
void plan_set_sizes(Plan *plan, const int *sizes, int stage_count);
/* Cuts it into equal counts. A transformer's embedding and head do not count. */
void plan_set_even(Plan *plan, const Model *model, int stage_count);
/* Gives each layer its stage, with one replica. Layers keep their order within a stage. */
void plan_set_stages(Plan *plan, const int *stage_of_layer, int stage_count);
void plan_set_replicas(Plan *plan, int replicas);

/* Makes `position`, which must lie inside a stage, the start of a new one with one replica. */
void plan_insert_cut(Plan *plan, int position);
/* The merged stage gets the larger of the two replica counts. */
void plan_remove_cut(Plan *plan, int cut);

/* Whether all stages have the same number of replicas. */
bool plan_is_uniform(const Plan *plan);
/* Whether its order is another than the model's. O(layers). */
bool plan_is_reordered(const Plan *plan);
/* O(log stages). */
int plan_stage_at(const Plan *plan, int position);
int plan_stage_size(const Plan *plan, int stage);
/* O(layers). */
int plan_position_of(const Plan *plan, int layer);
/* New arrays, by layer. */
int *plan_positions(const Plan *plan);
int *plan_stages(const Plan *plan);
/* The layer that a forbidden cut would part from this one: its first consumer, else the next layer
 * of the model, else -1. */
int plan_partner(const Model *model, int layer);
/* "9,8,8,9" and "3,1". The caller frees them. */
char *plan_split_text(const Plan *plan);
char *plan_replicas_text(const Plan *plan);

/* Fails if an edge points to an earlier position. */
bool plan_check_order(const Plan *plan, const Model *model, Error *error);

#endif
