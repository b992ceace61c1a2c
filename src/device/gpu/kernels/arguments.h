/* An op as its kernels receive it. This text is compiled on both sides, so its members are all of
 * four bytes, apart from the offsets, and it includes nothing. */
#ifndef XARXA_DEVICE_GPU_KERNELS_ARGUMENTS_H
#define XARXA_DEVICE_GPU_KERNELS_ARGUMENTS_H

#define MAX_OPERANDS 19 /* of one op */

/* The scratch begins with counters at which a launch's blocks arrive. Each is 0 between launches.
 */
#define COUNTERS 4096
#define MERGE_FAN 16 /* the parts of a tile that one block adds at a time; a power of two */

#define SKINNY_BATCH 16 /* the greatest for the kernels of skinny.cl */
#define SKINNY_ROWS 4   /* the samples that one of its teams takes forward */
#define TILE_SHARE 4    /* each thread of a tiled product holds a square of this side */
#define HEAD_STRIP 16   /* the channels of a head that a thread of plain attention has */

typedef struct {
    int channels, height, width;
} op_image;

/* A window along one direction of an image. */
typedef struct {
    int size, stride, dilation, pad_before, pad_after;
} op_axis;

/* One of Adam's. The host derives the others, which would cancel in a float. */
typedef struct {
    float value, rest, logarithm; /* rest = 1 - value */
} op_beta;

typedef struct {
    /* In bytes, since OpenCL has no pointers into buffers. Operands are in the order of their
     * slots. */
    uint64_t offsets[MAX_OPERANDS], scratch_offset;
    /* A bit an operand: it is there; is of U8; is of I32; is of a 16-bit type. */
    uint32_t present, bytes, words, halves;

    int batch;
    op_image in, out;
    op_axis y, x;
    int stride;      /* of the parameters' rows */
    int sample_size; /* of OUTPUT */
    int count;       /* of the elements or the rows that the launch covers */
    int pooled, has_bias, updates;

    int activation, derivative, dropout_layer;
    float activation_parameter, derivative_parameter, dropout_scale;
    uint32_t dropout_threshold;

    int optimizer, nesterov, all_decay, decay_end;
    float momentum, weight_decay, clip;
    op_beta beta1, beta2;
    float input_factor, other_factor; /* of a weighted sum */

    /* A product has `groups` of m by n results, each a sum of k terms. Any long sum may be cut into
     * `parts` of `part_size` terms. */
    int groups, m, n, k;
    int parts, part_size;
    int reduced_parts; /* of a fused norm's sums, which lie at the start of the scratch */
    int channels, padded_channels, stages_halves; /* of an operand that is staged for a library */

    int pool, resize, broadcast, first_channel, is_logarithm, planar, loss;
    int sample_step, fields, encoding_stride;
    float label_smoothing, place_weight;

    /* Of the ops on sequences. `input_stride` is that of a table by columns, of the keys in a
     * cache, and of a time loop's weights. */
    int length_added, length_divisor;
    int table_rows, padding_token, by_columns, repeats_last, pick, centers;
    int heads, causal, capacity, gates, reverse;
    float score_scale;

    /* Of a batch norm, or of the one that is fused before a conv; and of the one after it. */
    float epsilon, population, norm_momentum, after_epsilon, after_population;
    int input_stride; /* of rows with a column for each input channel */
    int norm_activation, norm_activation_rises;
    float norm_activation_parameter;

    /* Of a gather, and of a loss whose classes move. A planar `picture` has one channel, and its
     * planes follow on. */
    int staged, flip, crop, shift, cutout, alternates;
    int spare; /* makes the members before `picture` a whole number of its words */
    op_image picture;
} op_arguments;

#endif
