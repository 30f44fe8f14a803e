/* The families of data/families.ini. */
#ifndef STAGECUT_FAMILY_H
#define STAGECUT_FAMILY_H

#include "base/buffer.h"
#include "base/json.h"

/* The order of a family's `paths`. */
enum { PATH_BASE, PATH_EMBEDDING, PATH_BLOCKS, PATH_HEAD, PATH_OUTPUT };

typedef struct {
    char *name;
    bool known; /* else its rules are a guess */
    /* Its entries after those that it takes over. The key of a default begins with a dot. */
    Strings keys, values;
} Family;

/* The family of this model_type, in any letter case and with or without its punctuation. */
Family family_of_type(const char *type);
/* The family whose marker is a key of `config`. */
Family family_of_keys(const Json *config);
void family_free(Family *family);

/* The entry that holds for this key, or NULL. */
const char *family_entry(const Family *family, const char *key);

#endif
