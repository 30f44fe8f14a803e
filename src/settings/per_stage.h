/* The settings that give each rank, stage or cut a value of its own. They fit one number of stages,
 * and so hold the optimizer to it. */
#ifndef STAGECUT_PER_STAGE_H
#define STAGECUT_PER_STAGE_H

#include "settings/cut_rates.h"
#include "settings/settings.h"

/* The length of the longest list for ranks, or for stages; 1 if there is none. */
int per_stage_count(const Settings *settings, Each each);
/* Whether the entries of its list differ. */
bool per_stage_varies(const Settings *settings, SettingId id);
/* Whether any setting is of this kind. */
bool per_stage_any(const Settings *settings);
/* The ranks that the lists are for, or 0 if there are none. */
int per_stage_ranks(const Settings *settings);
/* Fails, as bad usage, unless they all fit a plan of this many stages. */
bool per_stage_check(const Settings *settings, int stage_count, Error *error);

/* A copy in which each list has given way to its entry for this rank and stage. */
Settings per_stage_settings(const Settings *settings, int rank, int stage);
/* Gives one of `count` ranks, stages or cuts its own value or, with NULL, the default. */
bool per_stage_set(Settings *settings, SettingId id, int index, int count, const char *value,
                   Error *error);

/* For a plan with one chunk in which this cut is new: both halves keep the stage's values. */
void per_stage_insert_cut(Settings *settings, int cut);
/* The merged stage keeps those of the first. */
void per_stage_remove_cut(Settings *settings, int cut);
/* Gives every stage the first one's values, and no cut a link of its own. */
void per_stage_drop(Settings *settings);

#endif
