/* The blocks in each stage, as each framework works them out from its options. All are
 * SplitReaders. */
#ifndef STAGECUT_IMPORT_SPLIT_H
#define STAGECUT_IMPORT_SPLIT_H

#include "framework/import.h"

SplitReader megatron_read_split, torchtitan_read_split, partition_read_split, llama_cpp_read_split;

#endif
