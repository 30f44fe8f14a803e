/* A study as a framework would be told it. */
#ifndef STAGECUT_AS_LAUNCH_H
#define STAGECUT_AS_LAUNCH_H

#include "export/study.h"
#include "framework/framework.h"

/* All in one command. */
Launch launch_of(const Study *study);
/* The same with the counts of what one run of that framework's command starts. */
Launch launch_of_server(const Study *study, int target);

#endif
