/* A model: a DAG of layers with what its file says about each, for one micro-batch. It knows
 * nothing of hardware. A reader adds layers and edges and calls model_finish(); from then on the
 * model is constant and shared by reference count. NAN means unknown. */
#ifndef STAGECUT_MODEL_H
#define STAGECUT_MODEL_H

#include "base/names.h"
#include "base/string_list.h"
#include "model/operators.h"
#include "model/part_list.h"
#include "model/storage.h"
#include "settings/settings.h"

/* One direction of a layer. Without `ms`, the time is estimated from the work. */
typedef struct {
    double ms;
    bool estimated; /* `ms` was derived, not measured */
    double flops;   /* 2 per multiply-add in matrix products and convolutions */
    double moved_bytes;
} Pass;

typedef enum { ROLE_OTHER, ROLE_EMBEDDING, ROLE_BLOCK, ROLE_HEAD } LayerRole;

/* By LayerRole; the first is NULL. */
extern const char *const layer_role_names[ROLE_HEAD + 1];

/* In place of a list: one part, whose figures are the layer's own. */
enum { RECORDED_PARTS = -1 };
enum { NO_OPERATORS = -1 };

typedef struct {
    char *id;   /* unique: the file's own */
    char *name; /* its description */
    char *path; /* the dotted path of its module, or NULL */
    /* The modules or tensors that it holds, between commas; NULL if `path` covers them all. A
     * shared weight is, under all its names, with its first user. */
    char *modules;
    char *op;     /* the autograd or ATen operator that it is, or NULL */
    char *shapes; /* of its operands, as "[[5, 3, 224, 224], [64, 3, 7, 7]]", or NULL */
    /* Where several nodes feed it: their ids in the order of its arguments, between spaces. */
    char *operands;
    Pass forward, backward;
    double output_bytes;
    double fixed_output_bytes; /* the part of those that keeps its type in any precision */
    double parameter_bytes;    /* with every shared weight that it uses */
    double tied_bytes;         /* those shared weights, once finished */
    double saved_bytes;
    int parts;     /* an index into the model's part_lists, which like layers share */
    int operators; /* likewise into its operator_lists, or NO_OPERATORS */
    LayerRole role;
    int stage; /* in the file's own plan, or -1 */
    int line;  /* in the file, or 0 */
} Layer;

/* A weight that several layers use. */
typedef struct {
    char *name;
    double bytes;
    bool frozen;
    int rows;    /* that tp divides, or 0 */
    int *layers; /* ascending, once finished */
    int layer_count;
} Tie;

/* Data loading: not a layer, and kept only so that exports can give it back. */
typedef struct {
    char *id, *name;
    double load_ms, bytes;
    int *layers; /* that it feeds */
    int layer_count;
} Input;

typedef struct {
    int from, to;
} Edge;

/* Something that the reader found out, shown in reports and as "details" in the JSON. */
typedef struct {
    char *key; /* with its unit: "matched_ms" */
    double value;
} Detail;

/* The neighbours of layer i are layers[first[i]] up to layers[first[i + 1]], ascending. */
typedef struct {
    int *first, *layers;
} Adjacency;

typedef struct {
    char *name;
    char *format;      /* the reader's name */
    char *device;      /* where the times were measured, or NULL */
    int batch_size;    /* that the figures are for, or 0 */
    double parameters; /* elements, if the file tells; else they follow from the bytes */
    /* Above 0 if sizes were worked out from shapes at this many bytes per element, and so follow
     * --precision. 0 if they were recorded. */
    int element_bytes;
    char *config; /* the config.json that its parts were built from, to save in their place; or NULL
                   */
    char *checkpoint; /* likewise its tensors and what else its folder tells, as JSON; or NULL */
    Storage *storage; /* by layer; NULL if the file does not say */
    int idle_blocks;  /* that its file has after the last, for multi-token prediction */
    int towers;       /* the TOWERS_* with which it was built */
    Strings files;    /* that were read for it, beside the one that was named */
    unsigned traits;  /* see settings/traits.h */
    bool guessed;     /* some of its dimensions are not the file's */
    struct {
        int schedule, optimizer, precision, engine;
    } usual; /* the defaults of those settings */

    Layer *layers; /* in topological order, once finished */
    Edge *edges;   /* sorted and distinct, once finished */
    Tie *ties;
    Input *inputs;
    Detail *details;
    PartList *part_lists;
    OperatorList *operator_lists;
    int part_list_count, operator_list_count;
    int layer_count, edge_count, tie_count, input_count, detail_count;
    Strings warnings;

    Adjacency producers, consumers;
    Names ids;
    _Atomic int references;
} Model;

Model *model_new(void);
/* The count is all that this changes, so a constant model can be kept too. */
Model *model_retain(const Model *model);
void model_release(Model *model);

/* Adds a layer with every figure unknown. The pointer lasts until the next is added; its index is
 * layer_count - 1. Add layers in execution order where that is known. */
Layer *model_add_layer(Model *model, const char *id, const char *name);
void model_add_edge(Model *model, int from, int to);
/* Both pointers last until the next is added. APPEND to their `layers`. */
Tie *model_add_tie(Model *model, const char *name, double bytes);
Input *model_add_input(Model *model, const char *id, const char *name);
void model_add_detail(Model *model, const char *key, double value);

/* Those of one of its layers, or NULL if none were recorded. */
static inline const OperatorList *model_operators(const Model *model, const Layer *layer)
{
    return layer->operators == NO_OPERATORS ? NULL : &model->operator_lists[layer->operators];
}

/* Its id or, if that is a bare number such as an address, its name. */
const char *layer_label(const Layer *layer);
/* Whether an op of this description makes no new tensor, and so keeps nothing for backward. */
bool op_makes_no_tensor(const char *description);
/* Whether each layer feeds the next, so that they can be listed in no other order. O(layers). */
bool model_has_one_order(const Model *model);

#endif
