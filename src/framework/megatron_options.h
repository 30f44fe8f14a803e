/* Megatron's options, and those of NeMo and Megatron-Bridge, which configure it. */
#ifndef STAGECUT_MEGATRON_OPTIONS_H
#define STAGECUT_MEGATRON_OPTIONS_H

#include "framework/framework.h"

extern const FrameworkOption megatron_options[], megatron_dimensions[];
extern const FrameworkImport megatron_import;

#endif
