/* One pass of a linear or a conv, as the product C[m][n] = sum over k of A[m][k] B[k][n] in each
 * group. PASS and CONV choose where A and B come from and where C goes; the kernels that follow are
 * the same for all six. A conv's matrix of patches is never stored: its elements are read straight
 * from the image.
 *
 *     pass              m                      n                k
 *     forward           output pixel           output channel   tap and input channel
 *     input gradient    input pixel            input channel    tap and output channel
 *     weight gradient   row of the weights     output channel   output pixel
 */

#define CONV (OP_CONV || OP_CONV_BACKWARD)
#define FORWARD (PASS == PASS_FORWARD)
#define WEIGHT_GRADIENT (PASS == PASS_WEIGHT_GRADIENT)

/* Whether k is the index that runs along memory. The lanes of a team must follow that one. */
#define A_ALONG_K (!WEIGHT_GRADIENT)
#define B_ALONG_K (PASS == PASS_INPUT_GRADIENT)

/* A value of m or of k, with the divisions that it needs already done. */
typedef struct {
    int index;
    place at; /* a pixel; or a tap as y and x, its number as the sample, and a channel */
} position;

FUNCTION position as_pixel(op_image image, int index)
{
    const position result = {index, place_of_pixel(image, index)};
    return result;
}

FUNCTION position as_tap(const op_arguments *args, int channels, int index)
{
    const int tap = QUOTIENT(index, channels), y = QUOTIENT(tap, args->x.size);
    const position result = {index, {tap, y, tap - y * args->x.size, index - tap * channels}};
    return result;
}

FUNCTION position as_index(int index)
{
    const position result = {index, {0, 0, 0, 0}};
    return result;
}

/* The channels of a group. */
#define INPUTS (CONV ? self->args->in.channels / self->args->groups : self->args->in.channels)
#define OUTPUTS (CONV ? self->args->out.channels / self->args->groups : self->args->out.channels)

FUNCTION position row_position(const op *self, int m)
{
    const op_arguments *args = self->args;
    if (!CONV)
        return as_index(m);
    if (WEIGHT_GRADIENT)
        return as_tap(args, INPUTS, m);
    if (!FORWARD || !args->pooled)
        return as_pixel(FORWARD ? args->out : args->in, m);
    /* The four pixels of a pool's window are consecutive rows. */
    position result = as_pixel(halved(args->out), m / 4);
    result.at.y = 2 * result.at.y + m / 2 % 2;
    result.at.x = 2 * result.at.x + m % 2;
    return result;
}

FUNCTION position depth_position(const op *self, int k)
{
    if (!CONV)
        return as_index(k);
    return WEIGHT_GRADIENT ? as_pixel(self->args->out, k)
                           : as_tap(self->args, FORWARD ? INPUTS : OUTPUTS, k);
}

/* The input under a tap of an output's window. */
FUNCTION float patch_at(const op *self, int group, position pixel, position tap)
{
    const op_arguments *args = self->args;
    if (!CONV)
        return LOAD(self->input, pixel.index * INPUTS + tap.index);
    const int y = pixel.at.y * args->y.stride + tap.at.y * args->y.dilation - args->y.pad_before;
    const int x = pixel.at.x * args->x.stride + tap.at.x * args->x.dilation - args->x.pad_before;
    if (!is_inside(args->in, y, x))
        return 0;
    const int channel = group * INPUTS + tap.at.channel;
    const float input = LOAD(self->input, index_of(args->in, pixel.at.sample, y, x, channel));
    if (!HAS(SLOT_BEFORE_WEIGHTS))
        return input;
    return through_norm(self, coefficients_at(norm_before(self), false, channel), input);
}

FUNCTION float conv_gradient_at(const op *self, int sample, int y, int x, int channel)
{
    const float gradient = gradient_at(self, sample, y, x, channel);
    if (!HAS(SLOT_AFTER_WEIGHTS))
        return gradient;
    return norm_input_gradient(coefficients_at(norm_after(self), true, channel), gradient,
                        LOAD(self->after_input, index_of(self->args->out, sample, y, x, channel)));
}

/* The gradient of the output whose tap lies on an input. */
FUNCTION float gradient_over(const op *self, int group, position pixel, position tap)
{
    const op_arguments *args = self->args;
    if (!CONV)
        return LOAD(self->gradient, pixel.index * OUTPUTS + tap.index);
    int y = pixel.at.y + args->y.pad_before - tap.at.y * args->y.dilation;
    int x = pixel.at.x + args->x.pad_before - tap.at.x * args->x.dilation;
    if (args->y.stride * args->x.stride != 1) {
        if (y % args->y.stride != 0 || x % args->x.stride != 0)
            return 0;
        y /= args->y.stride;
        x /= args->x.stride;
    }
    if (!is_inside(args->out, y, x))
        return 0;
    return conv_gradient_at(self, pixel.at.sample, y, x, group * OUTPUTS + tap.at.channel);
}

FUNCTION float a_at(const op *self, int group, position m, position k)
{
    if (FORWARD)
        return patch_at(self, group, m, k);
    if (!WEIGHT_GRADIENT)
        return gradient_over(self, group, m, k);
    const bool is_bias = self->args->has_bias && m.index == self->args->m - 1;
    return is_bias ? 1 : patch_at(self, group, k, m);
}

FUNCTION float b_at(const op *self, int group, position k, int n)
{
    const int stride = self->args->stride, first = group * OUTPUTS;
    if (FORWARD)
        return LOAD(self->matrix, k.index * stride + first + n);
    if (!WEIGHT_GRADIENT)
        return LOAD(self->matrix, CONV ? (k.at.sample * INPUTS + n) * stride + first + k.at.channel
                                       : n * stride + k.index);
    return CONV ? conv_gradient_at(self, k.at.sample, k.at.y, k.at.x, first + n)
                : LOAD(self->gradient, k.index * OUTPUTS + n);
}

/* The rows of C that make one result. */
#define QUAD (CONV && FORWARD && self->args->pooled ? 4 : 1)

FUNCTION float bias_of(const op *self, int column)
{
    const op_arguments *args = self->args;
    return FORWARD && args->has_bias ? LOAD(self->matrix, args->k * args->stride + column) : 0;
}

/* `column` counts through all groups. `best` has no tap unless the pass pools. */
FUNCTION void store_result(const op *self, int row, int column, maximum best)
{
    const int index = row * self->args->groups * self->args->n + column;
    if (WEIGHT_GRADIENT)
        take_weight_gradient(self, row, column, best.value);
    else if (FORWARD)
        finish_maximum(self, index, best);
    else
        finish(self, index, best.value);
}

/* A sum that is cut into parts goes to scratch instead, for `merge_parts`, unless its own kernel
 * merges them. */
#ifndef MERGES_TILES
#define MERGES_TILES 0
#endif
#define LEAVES_PARTS (args->parts > 1 && !MERGES_TILES)

FUNCTION GLOBAL float *partial(const op *self, int part, int row, int column)
{
    return self->scratch + (part * self->args->m + row) * self->args->groups * self->args->n +
           column;
}

/* Of `group`'s result at `row` and `n`, whose QUAD sums lie `pitch` apart. */
FUNCTION void store_result_sums(const op *self, int group, int row, int n, IN_SHARED const float *sums,
                           int pitch)
{
    const op_arguments *args = self->args;
    const int column = group * args->n + n;
    if (row >= args->m || n >= args->n)
        return;
    if (LEAVES_PARTS) {
        *partial(self, BLOCK_Y, row, column) = *sums;
        return;
    }
    maximum best = {0, -1};
    for (int tap = 0; tap < QUAD; tap++)
        keep_maximum(&best, tap, sums[tap * pitch] + bias_of(self, column));
    store_result(self, row / QUAD, column, best);
}
