/* Sampling with a temperature, among the likeliest tokens. */
#include "predict/sampling.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

/* The value that would be at `rank` if they were sorted to fall, by Hoare's selection. qsort()
 * would allocate. */
static float select_ranked(float *values, int count, int rank)
{
    for (int first = 0, last = count - 1; first < last;) {
        const float pivot = values[rank];
        int i = first, j = last;
        while (i <= j) {
            while (values[i] > pivot)
                i++;
            while (values[j] < pivot)
                j--;
            if (i <= j) {
                const float held = values[i];
                values[i++] = values[j];
                values[j--] = held;
            }
        }
        first = j < rank ? i : first;
        last = rank < i ? j : last;
    }
    return values[rank];
}

/* Leaves each token's weight in `scratch`, and returns their sum. */
static double weigh(const token_sampler *self, const float *logits, float greatest)
{
    float least = -INFINITY;
    int ties = self->top; /* the places that are left for tokens whose logit is `least` */
    if (self->top > 0 && self->top < self->count) {
        memcpy(self->scratch, logits, (size_t)self->count * sizeof *logits);
        least = select_ranked(self->scratch, self->count, self->top - 1);
        for (int i = 0; i < self->count; i++)
            ties -= logits[i] > least;
    }
    double sum = 0;
    for (int i = 0; i < self->count; i++) {
        const bool counts = logits[i] > least || (logits[i] == least && ties-- > 0);
        const double exponent = ((double)logits[i] - greatest) / self->temperature;
        self->scratch[i] = counts && exponent > -100 ? expf((float)exponent) : 0;
        sum += self->scratch[i];
    }
    return sum;
}

int sample_token(const token_sampler *self, const float *logits, double chance)
{
    int likeliest = 0;
    for (int i = 1; i < self->count; i++)
        likeliest = logits[i] > logits[likeliest] ? i : likeliest;
    if (self->temperature == 0)
        return likeliest;
    double left = chance * weigh(self, logits, logits[likeliest]);
    for (int i = 0; i < self->count; i++)
        if ((left -= self->scratch[i]) < 0)
            return i;
    return likeliest; /* rounding has left a sliver */
}
