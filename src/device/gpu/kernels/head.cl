/* One head of one sequence, as all the kernels of attention see it. */

#define QUERY 0
#define KEY 1
#define VALUE 2

typedef struct {
    int number; /* among those of the batch */
    int size, steps;
    int input, output; /* where its first step begins in those */
    uint32_t first_element; /* in the sample's mask */
    uint64_t mask;
} head;

FUNCTION head head_at(const op *self, int number)
{
    const op_arguments *args = self->args;
    const int sample = QUOTIENT(number, args->heads), within = number - sample * args->heads;
    const int size = QUOTIENT(args->out.channels, args->heads);
    const head result = {number,
                         size,
                         steps_of(self, sample),
                         index_of(args->in, sample, 0, 0, within * size),
                         index_of(args->out, sample, 0, 0, within * size),
                         (uint32_t)within * args->in.width * args->in.width,
                         args->dropout_threshold != 0 ? dropout_key(self, sample) : 0};
    return result;
}

FUNCTION int input_index(const op *self, head own, int part, int step)
{
    return own.input + step * self->args->in.channels + part * self->args->out.channels;
}

FUNCTION int output_index(const op *self, head own, int step)
{
    return own.output + step * self->args->out.channels;
}

/* In LOG_SUMS. Backward, the scratch has the mean of each query's probabilities' gradients in the same way. */
FUNCTION int query_index(const op *self, head own, int query)
{
    return own.number * self->args->in.width + query;
}

typedef struct {
    int first, end;
} step_range;

/* The keys that a query sees, or the queries that see a key. */
FUNCTION step_range partners_of(const op *self, head own, bool is_key, int step)
{
    const bool causal = self->args->causal;
    const step_range range = {is_key && causal ? step : 0,
                              step >= own.steps ? 0 : causal && !is_key ? step + 1 : own.steps};
    return range;
}

/* What dropout multiplies a probability by. */
FUNCTION float kept_of(const op *self, head own, int query, int key)
{
    const op_arguments *args = self->args;
    if (args->dropout_threshold == 0)
        return 1;
    return drops(self, own.mask, own.first_element + (uint32_t)query * args->in.width + key) ? 0 : args->dropout_scale;
}

/* exp2() is the same instruction, with three more for results that are too small to count here. */
FUNCTION float power_of_two(float exponent)
{
#ifdef HAS_PTX
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(exponent));
    return exponent;
#else
    return exp2(exponent);
#endif
}

/* A softmax that is taken a score at a time. `sum` is of the exponentials, less `greatest`. */
typedef struct {
    float greatest, sum;
} running_softmax;

/* Returns the score's exponential. What was weighed by the earlier ones must be multiplied by `rescale`. */
FUNCTION float take_score(running_softmax *softmax, float score, float *rescale)
{
    const float greatest = fmax(softmax->greatest, score), probability = exp(score - greatest);
    *rescale = exp(softmax->greatest - greatest);
    softmax->greatest = greatest;
    softmax->sum = softmax->sum * *rescale + probability;
    return probability;
}
