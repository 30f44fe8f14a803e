/* What the tests of jobs share. */
#ifndef STAGECUT_TEST_LAUNCH_TEXT_H
#define STAGECUT_TEST_LAUNCH_TEXT_H

#include "launch/launch_file.h"

/* All that a file says, on one line: "words: a=1 b $VAR=2 c=3?$1 nodes=2x8; warning". It lasts
 * until the test program ends. Frees the file. */
const char *launch_summary(LaunchFile *file);
/* The summary of `text`, or the error. `variables` are parted by spaces. */
const char *launch_read(const char *text, const char *variables);

#endif
