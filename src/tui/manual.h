/* Opens the man pages from the explorer. */
#ifndef STAGECUT_MANUAL_H
#define STAGECUT_MANUAL_H

#include "command/shell.h"

CommandFunction command_man;

#endif
