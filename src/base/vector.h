/* Arithmetic on arrays of doubles. It goes four at a time, which compilers turn into vector
 * instructions without being asked. */
#ifndef STAGECUT_VECTOR_H
#define STAGECUT_VECTOR_H

static inline void add_multiple(double *restrict sum, const double *restrict more, double factor,
                                int count)
{
    if (factor == 0)
        return;
    for (; count >= 4; count -= 4, sum += 4, more += 4)
        for (int i = 0; i < 4; i++)
            sum[i] += factor * more[i];
    for (int i = 0; i < count; i++)
        sum[i] += factor * more[i];
}

static inline double dot(const double *left, const double *right, int count)
{
    double sums[4] = {0};
    for (; count >= 4; count -= 4, left += 4, right += 4)
        for (int i = 0; i < 4; i++)
            sums[i] += left[i] * right[i];
    for (int i = 0; i < count; i++)
        sums[0] += left[i] * right[i];
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

#endif
