#ifndef STAGECUT_TEST_JOBS_H
#define STAGECUT_TEST_JOBS_H

/* Writes train.sh, for 24 blocks on 16 GPUs, with `more` as its last flags; returns its path. */
const char *megatron_script(const char *more);

#endif
