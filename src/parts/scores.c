#include "parts/scores.h"

#include "base/alloc.h"

/* Every score is written out, whatever the mask. */
static void build_eager_scores(OpBuilder *build, Scores scores)
{
    double matrices = build->work->samples * scores.heads, queries = build->length;
    build_matmul(build, "scores", (Product){matrices, queries, scores.key_dim, scores.keys});
    build_transform(build, "softmax", matrices * queries, scores.keys)->on_scores = true;
    if (scores.dropout && build->trains) {
        double count = matrices * queries * scores.keys;
        double bytes = count * build->element, mask = count * MASK_BYTES;
        build_pointwise(build, "dropout", matrices * queries, scores.keys,
                        (PointwiseBytes){2 * bytes + mask, 2 * bytes + mask, bytes + mask})
            ->on_scores = true;
    }
    build_matmul(build, "values", (Product){matrices, queries, scores.keys, scores.value_dim});
}

void build_fused_scores(OpBuilder *build, const char *name, Scores scores)
{
    Op *op = build_op(
        build, OP_ATTENTION, name,
        (Product){build->work->samples * scores.heads, build->length, scores.key_dim, scores.span});
    op->result_bytes = build->tokens * scores.heads * scores.value_dim * build->element;
    op->cache_read_bytes = scores.read_bytes;
    op->forward.flops = 2 * build->tokens * scores.heads * scores.span * scores.width;
    op->forward.moved_bytes =
        scores.elements * build->element + op->result_bytes + op->cache_read_bytes;
    op->backward.flops = 2 * op->forward.flops;
    op->backward.moved_bytes = 2 * op->forward.moved_bytes;
    op->unmasked = scores.unmasked;
}

void build_scores(OpBuilder *build, Scores scores)
{
    if (build->work->flash)
        build_fused_scores(build, "flash", scores);
    else
        build_eager_scores(build, scores);
}

double causal_share(const Workload *work, double span)
{
    double short_of = MAX(0, span - work->context);
    return 1 - short_of / span * short_of / work->seq_len / 2;
}

Cache cache_of_tokens(const Workload *work, double elements, double window)
{
    return (Cache){.token_bytes = elements * dtype_bytes(work->cache) / work->mesh.cp,
                   .window = window};
}

void mark_selective(OpBuilder *build, int first, int end)
{
    for (int i = first; i < end; i++)
        build->ops->items[i].selective = true;
}

bool check_heads(int heads, int kv_heads, Error *error)
{
    return heads % kv_heads == 0 ||
           fail(error, "%d attention heads cannot share %d key-value heads equally", heads,
                kv_heads);
}

bool divides_heads(int heads, int kv_heads, Mesh mesh, Label *what)
{
    return divides_count(heads, "attention heads", mesh, what) &&
           (mesh.tp % kv_heads == 0 || divides_count(kv_heads, "key-value heads", mesh, what));
}
