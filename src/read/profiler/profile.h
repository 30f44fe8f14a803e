/* What a profiler table or a trace measured: the forward ops of one step, each with its backward.
 * It becomes a model of its own, or its times are put on a graph. NAN is unknown. */
#ifndef STAGECUT_PROFILER_PROFILE_H
#define STAGECUT_PROFILER_PROFILE_H

#include "read/profiler/op_sizes.h"
#include "read/reader.h"

/* Tables do not record types, and some traces do not. */
enum { ASSUMED_ELEMENT_BYTES = 4 };

#define HOST_ONLY_WARNING                                                                          \
    "these are only the host's launch times, and so no GPU profile; record ProfilerActivity.CUDA " \
    "too"

/* One call in a trace; in a table, all the calls of one op on one shape. Figures are for them all,
 * but for `output_bytes`. */
typedef struct {
    char *name;
    char *shapes; /* or NULL */
    char *node;   /* the costliest autograd node that it made, or NULL */
    int module;   /* the innermost call of one around it, or -1 */
    double calls;
    Pass forward, backward;
    double output_bytes, saved_bytes;
    double parameter_bytes, parameters;
    int owner; /* the op whose weight it shares, or -1 */
    bool output_guessed;
    bool no_op; /* time that belongs to no one op */
} ProfileOp;

typedef struct {
    char *label;    /* Conv2d_3 */
    int first, end; /* its ops, with those of the modules within it */
    bool whole;     /* it has no modules within, and so is one layer */
} ModuleCall;

/* Starts as {0} and owns everything. */
typedef struct {
    ProfileOp *ops;
    ModuleCall *modules; /* in order of their start */
    int op_count, module_count;
    bool ordered; /* as they ran: a trace */
    bool partial, has_backward;
    double unlisted_ms; /* that a partial table leaves out; infinite if it does not tell */
    char *device;
    int batch_size;
    int element_bytes; /* as in a Model */
    Detail *details;
    int detail_count;
    Strings warnings;
} Profile;

/* Adds an op of one call with every figure unknown. The pointer lasts until the next is added. */
ProfileOp *profile_add_op(Profile *profile, const char *name, const char *shapes);
/* "conv2d 5x3x224x224 * 64x3x7x7". The caller frees it. */
char *profile_describe_op(const ProfileOp *op);
/* Leaves out a time of 0. */
void profile_add_detail(Profile *profile, const char *key, double value);
/* Sets batch_size from the first op that tells it. */
void profile_find_batch(Profile *profile);
/* Forward and backward, as measured. */
double profile_total_ms(const Profile *profile);
void profile_free(Profile *profile);

/* How many times as long as forward an op's backward usually takes. */
double usual_backward_ratio(NameClass kind);

/* Each reads its format. An error begins with the file and the place. */
typedef bool ProfileReader(Reading *reading, Profile *profile, Error *error);
ProfileReader table_profile, trace_profile;

#endif
