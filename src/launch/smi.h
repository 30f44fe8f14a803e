/* Reads what nvidia-smi prints: its table, a CSV query, `-L` and `topo -m`, alone or together. */
#ifndef STAGECUT_LAUNCH_SMI_H
#define STAGECUT_LAUNCH_SMI_H

#include "base/error.h"

enum { SMI_MAX_GPUS = 128 };

/* From far to near. */
typedef enum { SMI_NO_LINK, SMI_SYS, SMI_NODE, SMI_PHB, SMI_PXB, SMI_PIX, SMI_NVLINK } SmiLinkKind;

typedef struct {
    SmiLinkKind kind;
    int nvlinks;
} SmiLink;

typedef struct {
    char name[64];                  /* "" if only the topology is given */
    bool name_cut;                  /* the table showed only its start */
    double total_bytes, used_bytes; /* NAN if not given */
} SmiGpu;

typedef struct {
    SmiGpu gpus[SMI_MAX_GPUS];
    int gpu_count;
    SmiLink worst, best; /* between two GPUs; SMI_NO_LINK without a topology */
} Smi;

bool smi_recognises(const char *text);
/* An error begins with `name`. */
bool smi_parse(const char *name, const char *text, Smi *smi, Error *error);

#endif
