/* Brings slices of A and B from memory, through registers, into shared memory.
 *
 * A_IN_PACKS and B_IN_PACKS say that no pack of that operand crosses a tap or a group. Otherwise it
 * is gathered a value at a time. A linear is a 1x1 conv of 1x1 images here.
 *
 * The input gradient of a strided conv is taken in CLASSES_DOWN x CLASSES_ACROSS classes. The pixels of
 * one residue, modulo the stride, all lie under the same taps, so a class multiplies no zeros. */

#define A_OF_GRADIENT (PASS == PASS_INPUT_GRADIENT)

/* A class, along one direction. */
typedef struct {
    int residue, first_tap, taps;
    int shift; /* from a pixel's number in the class to the output whose first tap lies on it */
} class_axis;

FUNCTION class_axis class_along(op_axis axis, int classes, int residue)
{
    const int shift = QUOTIENT(residue + axis.pad_before, classes);
    const int first = residue + axis.pad_before - shift * classes;
    const class_axis result = {residue, first, QUOTIENT(axis.size - first + classes - 1, classes), shift};
    return result;
}

/* A block's tile, and its part of k. */
typedef struct {
    int group, row, column, start, end;
    int number; /* among those that share its columns */
    class_axis y, x;
} tile;

FUNCTION tile tile_of_block(const op *self)
{
    const op_arguments *args = self->args;
    const int across = DIVIDE_UP(args->n, TILE_N), down = DIVIDE_UP(args->m, TILE_M);
    const int classes = CLASSES_DOWN * CLASSES_ACROSS, rest = QUOTIENT(BLOCK_X, across);
    tile result;
    result.group = args->groups > 1 ? QUOTIENT(rest, down * classes) : 0;
    result.number = rest - result.group * down * classes;
    result.row = QUOTIENT(result.number, classes) * TILE_M;
    result.column = (BLOCK_X - rest * across) * TILE_N;
    result.y = class_along(args->y, CLASSES_DOWN, QUOTIENT(result.number, CLASSES_ACROSS) % CLASSES_DOWN);
    result.x = class_along(args->x, CLASSES_ACROSS, result.number % CLASSES_ACROSS);
    const int depth = classes > 1 ? result.y.taps * result.x.taps * OUTPUTS : args->k;
    result.start = args->parts > 1 ? BLOCK_Y * args->part_size : 0;
    result.end = min(result.start + args->part_size, depth);
    return result;
}

FUNCTION place pixel_in_class(const op *self, int m)
{
    const op_image image = {0, DIVIDE_UP(self->args->in.height, CLASSES_DOWN),
                            DIVIDE_UP(self->args->in.width, CLASSES_ACROSS)};
    return place_of_pixel(image, m);
}

/* A class has one of two numbers of taps across, so it still divides by constants. */
FUNCTION place tap_in_class(const op *self, const tile *own, int k)
{
    const int most = DIVIDE_UP(self->args->x.size, CLASSES_ACROSS), tap = QUOTIENT(k, OUTPUTS);
    const int y = own->x.taps == most ? QUOTIENT(tap, most) : QUOTIENT(tap, max(most - 1, 1));
    const place result = {0, y, tap - y * own->x.taps, own->group * OUTPUTS + k - tap * OUTPUTS};
    return result;
}

/* A pack in registers: as it was fetched, or gathered. The compiler keeps only one. */
typedef struct {
    conv_term term;
    pack gathered;
} prefetched_pack;

FUNCTION place tap_of(const op *self, const tile *own, int index)
{
    place tap = as_tap(self->args, INPUTS, index).at;
    tap.channel += own->group * INPUTS;
    return tap;
}

/* Where nothing needs a pixel's row and column, all the pixels count as one long row. */
FUNCTION place in_one_row(int pixel)
{
    const place at = {0, 0, pixel, 0};
    return at;
}

FUNCTION conv_term fetch_a_pack(const op *self, const tile *own, int m, int k)
{
    const op_arguments *args = self->args;
    const bool wanted = m < args->m - (WEIGHT_GRADIENT && args->has_bias) && k < own->end;
    if (FORWARD)
        return fetch_input(self, CONV ? row_position(self, m).at : place_of_pixel(args->out, m),
                           tap_of(self, own, k), wanted);
    if (WEIGHT_GRADIENT)
        return fetch_input(self, place_of_pixel(args->out, k), tap_of(self, own, m), wanted);
    const place pixel = pixel_in_class(self, m), tap = tap_in_class(self, own, k);
    const place at = {pixel.sample, pixel.y + own->y.shift - tap.y * args->y.dilation,
                      pixel.x + own->x.shift - tap.x * args->x.dilation, tap.channel};
    return fetch_output_gradient(self, at, wanted && is_inside(args->out, at.y, at.x));
}

FUNCTION conv_term fetch_b_pack(const op *self, const tile *own, int n, int k)
{
    const op_arguments *args = self->args;
    const bool wanted = n < args->n && k < own->end;
    if (WEIGHT_GRADIENT) {
        place at = IS_POOLED ? place_of_pixel(args->out, k) : in_one_row(k);
        at.channel = own->group * OUTPUTS + n;
        return fetch_output_gradient(self, at, wanted);
    }
    const place tap = tap_in_class(self, own, k);
    const int number = (own->y.first_tap + tap.y * CLASSES_DOWN) * args->x.size + own->x.first_tap +
                       tap.x * CLASSES_ACROSS;
    conv_term term = no_term();
    if (wanted)
        term.first.values =
            FETCH(self->matrix, FORWARD ? k * args->stride + own->group * OUTPUTS + n
                                        : n * args->stride + (number * INPUTS * args->stride + tap.channel));
    return term;
}

/* `line` is m or n. */
FUNCTION prefetched_pack fetch_pack(const op *self, const tile *own, bool is_a, int line, int k)
{
    const op_arguments *args = self->args;
    const bool along_k = is_a ? A_ALONG_K : B_ALONG_K;
    prefetched_pack result = {no_term(), ZEROS};
    if (is_a ? A_IN_PACKS : B_IN_PACKS) {
        result.term = is_a ? fetch_a_pack(self, own, line, k) : fetch_b_pack(self, own, line, k);
        return result;
    }
#if !A_IN_PACKS || !B_IN_PACKS
    EACH(j) {
        const int index = line + (along_k ? 0 : j);
        const position depth = depth_position(self, k + (along_k ? j : 0));
        if (index < (is_a ? args->m : args->n) && depth.index < own->end)
            result.gathered.at[j] = is_a ? a_at(self, own->group, row_position(self, index), depth)
                                         : b_at(self, own->group, depth, index);
    }
#endif
    return result;
}

/* A thread carries the same place along each of some lines of a slice. */
#define ALONG(length) (THREAD % ((length) / VECTOR) * VECTOR)
#define LINE_OF(length, i) (THREAD / ((length) / VECTOR) + (i) * (THREADS / ((length) / VECTOR)))
#define A_PACKS DIVIDE_UP(A_LINES * A_LENGTH / VECTOR, THREADS)
#define B_PACKS DIVIDE_UP(B_LINES * B_LENGTH / VECTOR, THREADS)
#define IS_IN_SLICE(length, lines, i) ((lines) * (length) / VECTOR >= THREADS || LINE_OF(length, i) < (lines))

typedef struct {
    prefetched_pack a[A_PACKS], b[B_PACKS];
    coefficient_pack a_norm, b_norm;
} prefetched;

FUNCTION void fetch_slices(const op *self, const tile *own, prefetched *next, int k)
{
    UNROLL
    for (int i = 0; i < A_PACKS; i++) {
        const int along = ALONG(A_LENGTH), line = min(LINE_OF(A_LENGTH, i), A_LINES - 1);
        next->a[i] = fetch_pack(self, own, true, own->row + (A_ALONG_K ? line : along), k + (A_ALONG_K ? along : line));
    }
    UNROLL
    for (int i = 0; i < B_PACKS; i++) {
        const int along = ALONG(B_LENGTH), line = min(LINE_OF(B_LENGTH, i), B_LINES - 1);
        next->b[i] = fetch_pack(self, own, false, own->column + (B_ALONG_K ? line : along), k + (B_ALONG_K ? along : line));
    }
}

/* In the weight gradient a thread's channels never change, so this is needed only once. */
FUNCTION void find_norms(const op *self, const tile *own, prefetched *next, int k)
{
    const int along = ALONG(A_LENGTH);
    if (A_IN_PACKS)
        next->a_norm = term_coefficients(self, A_OF_GRADIENT,
                                         A_OF_GRADIENT ? tap_in_class(self, own, k + along).channel
                                                       : tap_of(self, own, (FORWARD ? k : own->row) + along).channel);
    if (B_IN_PACKS && WEIGHT_GRADIENT)
        next->b_norm = term_coefficients(self, true, own->group * OUTPUTS + own->column + ALONG(B_LENGTH));
}

FUNCTION void stage_values(IN_SHARED staged *to, pack values)
{
#if TENSOR_CORES
    EACH(j)
        values.at[j] = IS_NARROW ? values.at[j] : tf32_from_float(values.at[j]);
    *(IN_SHARED uint4 *)to = encode(values);
#else
    UNROLL
    for (int j = 0; j < VECTOR; j += 4)
        *(IN_SHARED uint4 *)(to + j) = bits_from_floats(values.at + j);
#endif
}

/* The bias's input of 1 is the first of a pack that has nothing else. */
FUNCTION void stage_pack(const op *self, IN_SHARED staged *to, bool is_a, prefetched_pack given,
                         const coefficient_pack *norm, bool is_bias)
{
    const bool of_gradient = is_a ? A_OF_GRADIENT : WEIGHT_GRADIENT;
    const bool changes = (is_a || WEIGHT_GRADIENT) && is_changed(self, of_gradient);
    if (!(is_a ? A_IN_PACKS : B_IN_PACKS)) {
        stage_values(to, given.gathered);
    } else if (TENSOR_CORES && IS_NARROW && !changes) {
        given.term.first.values.x |= !is_bias ? 0 : PRECISION == TYPE_F16 ? 0x3C00u : 0x3F80u;
        *(IN_SHARED uint4 *)to = given.term.first.values;
    } else {
        pack values = changes ? term_values(self, of_gradient, given.term, norm) : decode(given.term.first.values);
        values.at[0] = is_bias ? 1 : values.at[0];
        stage_values(to, values);
    }
}

/* Beyond the end of k the bias meets only zeros of B. */
FUNCTION void stage_slices(const op *self, const tile *own, const prefetched *next,
                           IN_SHARED staged *a_slice, IN_SHARED staged *b_slice)
{
    const bool is_bias =
        WEIGHT_GRADIENT && self->args->has_bias && own->row + ALONG(A_LENGTH) == self->args->m - 1;
    UNROLL
    for (int i = 0; i < A_PACKS; i++)
        if (IS_IN_SLICE(A_LENGTH, A_LINES, i))
            stage_pack(self, a_slice + LINE_OF(A_LENGTH, i) * A_PITCH + ALONG(A_LENGTH), true, next->a[i], &next->a_norm, is_bias);
    UNROLL
    for (int i = 0; i < B_PACKS; i++)
        if (IS_IN_SLICE(B_LENGTH, B_LINES, i))
            stage_pack(self, b_slice + LINE_OF(B_LENGTH, i) * B_PITCH + ALONG(B_LENGTH), false, next->b[i], &next->b_norm, false);
}
