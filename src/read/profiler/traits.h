/* What a graph's layer and a profile's op can be compared by. NAN is unknown. */
#ifndef STAGECUT_PROFILER_TRAITS_H
#define STAGECUT_PROFILER_TRAITS_H

#include "read/profiler/profile.h"

typedef struct {
    OpKind kind;
    int family;
    int alias;      /* for an op: the family under which a torchviz graph shows it; else `family` */
    double weights; /* elements; 0 for none */
    bool from_bytes; /* `weights` follows from the parameters' bytes, bias and all */
    double fan_in, fan_out;
    double input; /* elements of the largest, for the whole batch */
} Traits;

/* Numbers the families. It starts as {0}. */
typedef struct {
    Strings names;
    Names index;
} Families;

/* New arrays, by layer and by op. */
Traits *traits_of_layers(const Model *graph, Families *families);
Traits *traits_of_ops(const Profile *profile, Families *families);
/* The family of a module's class, from a label such as GPT2Block_3 or a description. */
int families_add_class(Families *families, const char *label);
void families_free(Families *families);

/* Whether their weights could be the same. */
bool traits_agree(const Traits *layer, const Traits *op);
/* Whether it is a convolution, a product or an embedding with weights: what models differ by. */
bool traits_is_landmark(const Traits *traits);

#endif
