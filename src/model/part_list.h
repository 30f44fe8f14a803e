/* What a layer is made of, where it was built from dimensions. */
#ifndef STAGECUT_PART_LIST_H
#define STAGECUT_PART_LIST_H

enum { MAX_PARTS = 6, MAX_DIMENSIONS = 24 };

/* A piece of a layer, such as its attention. Its type, in parts/, says what the dimensions are. */
typedef struct {
    const struct PartType *type;
    int dimensions[MAX_DIMENSIONS];
} Part;

typedef struct {
    Part items[MAX_PARTS];
    int count;
} PartList;

#endif
