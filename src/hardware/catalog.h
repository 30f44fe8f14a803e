/* Records of figures, such as a GPU or an engine, and the compiled-in INI files that hold them. */
#ifndef STAGECUT_CATALOG_H
#define STAGECUT_CATALOG_H

#include "base/string_list.h"

/* Follows the name of a section of data/fitted.ini that holds what was fitted to serving. */
#define SERVING_SECTION " serving"

/* A double within a record. A table of them ends with a NULL key. */
typedef struct {
    const char *key;
    size_t offset;
    bool (*parse)(const char *text, double *value, Error *error);
} Figure;

bool parse_positive(const char *text, double *number, Error *error);
/* Above 0 and at most 1. */
bool parse_share(const char *text, double *share, Error *error);

/* NULL if there is no such key. */
double *figure_in(const Figure *figures, void *record, const char *key);
/* `other_keys` (with commas) are offered with the table's when the key is unknown. */
bool figure_set(const Figure *figures, void *record, const char *key, const char *value,
                const char *other_keys, Error *error);

/* The sections of data/FILE.ini, but for [defaults]. */
void catalog_names(const char *file, Strings *names);
/* The value of a key in one section, or NULL. The caller frees it. */
char *catalog_value(const char *file, const char *name, const char *key);
/* Sets a record's figures from [defaults] or the section that it is `like`, from its own section,
 * and then, if `fitted`, from that in data/fitted.ini. Other keys are passed over. O(those
 * sections). */
void catalog_read(const char *file, const char *name, bool fitted, const Figure *figures,
                  void *record);
/* Whether some of its constants were fitted to measurements: of kernels and training, or of
 * serving. */
bool catalog_is_fitted(const char *name, bool serving);

#endif
