/* Writes the blocks of each rank as the variable that vLLM or SGLang reads. */
#include "export/export.h"
#include "model/blocks.h"

static bool put_partition(const Study *study, const char *prefix, Buffer *out)
{
    buffer_printf(out, "%s_PP_LAYER_PARTITION=", prefix);
    for (int s = 0; s < study->plan->stage_count; s++)
        buffer_printf(out, "%s%d", s ? "," : "",
                      blocks_in_stage(study->setup->model, study->plan, s));
    buffer_putc(out, '\n');
    return true;
}

bool export_vllm(const Study *study, Buffer *out, Error *error)
{
    (void)error;
    return put_partition(study, "VLLM", out);
}

bool export_sglang(const Study *study, Buffer *out, Error *error)
{
    (void)error;
    return put_partition(study, "SGLANG", out);
}
