/* --export command: the lines that start a job, from its framework's tables. */
#ifndef STAGECUT_LAUNCH_LINE_H
#define STAGECUT_LAUNCH_LINE_H

#include "export/study.h"
#include "framework/framework.h"

/* The plan as a framework would be told it, all in one command. */
Launch launch_of(const Study *study);
/* The same with the counts of what one run of that framework's command starts. */
Launch launch_of_server(const Study *study, int target);
/* The setting; or without one, the framework whose engine serves. */
int launch_target(const Study *study);
/* Adds what the user must do beside running the command. */
void launch_list_notes(const Study *study, Strings *notes);

#endif
