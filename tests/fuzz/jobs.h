/* The fuzz targets for jobs. Each is true if the text was accepted. */
#ifndef STAGECUT_FUZZ_JOBS_H
#define STAGECUT_FUZZ_JOBS_H

#include <stdbool.h>

bool fuzz_script(const char *path, const char *text);
bool fuzz_yaml(const char *path, const char *text);
bool fuzz_toml(const char *path, const char *text);
bool fuzz_json(const char *path, const char *text);
bool fuzz_edit(const char *path, const char *text);
bool fuzz_log(const char *path, const char *text);
bool fuzz_smi(const char *path, const char *text);

#endif
