/* The kinds of part that layers are made of. A part has dimensions, and emits operators. */
#ifndef STAGECUT_PART_TYPE_H
#define STAGECUT_PART_TYPE_H

#include "parts/op.h"

typedef enum {
    DIMENSION_FLAG,
    DIMENSION_COUNT,    /* may be 0 */
    DIMENSION_SIZE,     /* above 0; the user is told of a default */
    DIMENSION_DEFINING, /* only a nested config may leave it to a default */
} DimensionKind;

/* Its name is that of its rule in data/families, and means the same in every part. */
typedef struct {
    const char *name;
    DimensionKind kind;
    int most; /* 0 for no limit of its own */
} Dimension;

/* What the screen tells apart in a time bar. */
typedef enum {
    CATEGORY_ATTENTION,
    CATEGORY_MLP,
    CATEGORY_EXPERTS,
    CATEGORY_OTHER,
    CATEGORY_COMMUNICATION,
    CATEGORY_COUNT
} Category;

typedef struct OpBuilder OpBuilder;

/* The functions take a part's values of `dimensions`. All but emit may be NULL. */
typedef struct PartType {
    const char *name;  /* in data/families */
    const char *label; /* for the user */
    Category category;
    unsigned traits;
    const Dimension *dimensions;
    int dimension_count;
    bool recomputed; /* under full recomputation */
    void (*emit)(OpBuilder *build, const int *size);
    /* Fails if they contradict each other. */
    bool (*check)(const int *size, Error *error);
    /* Whether the mesh divides it; if not, *what names the obstacle: "32 attention heads". */
    bool (*divides)(const int *size, Mesh mesh, Label *what);
    /* Adds what the user may not expect of this workload. */
    void (*warn)(const int *size, const Workload *workload, Strings *warnings);
    /* A word to add to its layer's name, or NULL. */
    const char *(*remark)(const int *size);
} PartType;

/* Each is NAME_part, in a file of this folder. */
/* clang-format off */
#define PART_TYPES(X)                                                                              \
    X(embedding) X(attention) X(latent) X(cross) X(indexer) X(compressed) X(mamba) X(mamba2) \
    X(convolution) X(lru) X(delta) X(lightning) X(mlp) X(experts) X(linear) X(norm) X(weights) \
    X(streams) X(head) X(mtp) X(recorded) X(mixer) X(matrices)
/* clang-format on */

#define DECLARE_PART(name) extern const PartType name##_part;
PART_TYPES(DECLARE_PART)

/* NULL if there is none of that name. */
const PartType *part_type_find(const char *name);
/* The same for a dimension of any type. */
const Dimension *part_dimension_find(const char *name);
/* Its index among the type's, or -1. */
int part_type_dimension(const PartType *type, const char *name);
/* Each adds all that there are. */
void part_type_names(Strings *names);
void part_dimension_names(Strings *names);

/* Does nothing if its type has no such dimension. */
void part_set_dimension(Part *part, const char *name, int value);
/* A dimension of a layer's parts, or 0 if none has it. */
int parts_dimension(const PartList *parts, const char *name);
/* Its greatest value in any layer of the text's stack. */
int parts_model_dimension(const Model *model, const char *name);
bool parts_include(const PartList *parts, const PartType *type);
/* In any layer of the text's stack. */
bool parts_model_include(const Model *model, const PartType *type);
bool parts_model_has_stack(const Model *model, StackId stack);

#endif
