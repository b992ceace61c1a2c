/* The loss of a picture with a class for each pixel. Classes are mostly few, so a vector holds one
 * class of several pixels. An item is a row of pixels, whose labels move as the gather moved it. */
#include "device/cpu/kernels/losses.h"

typedef struct {
    size_t planes, labels, gradient; /* places in a thread's scratch */
} pixel_plan;

/* Some pixels, with a vector for each class. Their slopes take the place of their outputs. */
typedef struct {
    float *planes;
    size_t classes;
    ivec labels;
} pixel_group;

static void move_labels(int32_t *to, const op *self, size_t sample, int y)
{
    const step_state *step = host_address(self, SLOT_STEP);
    const size_t row = ((const uint32_t *)floats_of(self, SLOT_ORDER))[step->position + sample];
    const augmentation *moves = &self->data.augmentation;
    const picture_changes changes = augment_draw(moves, step->random_key, row);
    const int width = self->input.width, height = self->input.height;
    y = moves->shift ? MAX(0, MIN(y - changes.down, height - 1)) : y - changes.down;
    const int32_t *labels = (const int32_t *)floats_of(self, SLOT_TARGETS) +
                            (op_takes_rows(self) ? row : sample) * op_target_step(self);
    for (int i = 0; i < width; i++) {
        int x = (changes.mirrored ? width - 1 - i : i) - changes.right;
        x = moves->shift ? MAX(0, MIN(x, width - 1)) : x;
        to[i] = x >= 0 && x < width && y >= 0 && y < height ? labels[y * width + x] : -1;
    }
}

INLINE vec where_of_class(const pixel_group *self, size_t class, float value)
{
    const ivec wanted = ivec_splat((uint32_t)(self->classes == 1 ? 1 : class));
    return vec_select(ivec_equal(self->labels, wanted), vec_splat(value), vec_zero());
}

/* The smoothed target, times its class's weight. */
INLINE vec share_of(const op *op, const pixel_group *self, size_t class, const float *weights)
{
    const float smoothing = op->data.label_smoothing;
    const vec share = where_of_class(self, class, 1 - smoothing) + smoothing / (float)self->classes;
    return weights ? share * weights[class] : share;
}

INLINE vec cross_entropy(const op *op, const pixel_group *self)
{
    const float *weights = host_address(op, SLOT_CLASS_WEIGHTS);
    vec peak = vec_load(self->planes), sum = vec_zero(), total = vec_zero(), logits = vec_zero();
    for (size_t i = 1; i < self->classes; i++)
        peak = vec_max(peak, vec_load(self->planes + i * LANES));
    for (size_t i = 0; i < self->classes; i++) {
        const vec logit = vec_load(self->planes + i * LANES) - peak, power = vec_exp(logit);
        const vec share = share_of(op, self, i, weights);
        sum += power;
        total += share;
        logits = vec_fma(share, logit, logits);
        vec_store(self->planes + i * LANES, power);
    }
    const vec factor = total / sum;
    for (size_t i = 0; i < self->classes; i++)
        vec_store(self->planes + i * LANES,
                  factor * vec_load(self->planes + i * LANES) - share_of(op, self, i, weights));
    return total * vec_log(sum) - logits;
}

INLINE vec mean_pointwise(const op *op, const pixel_group *self)
{
    const float share = 1 / (float)self->classes;
    vec sum = vec_zero(), slope;
    for (size_t i = 0; i < self->classes; i++) {
        sum += pointwise(op->data.loss, vec_load(self->planes + i * LANES),
                         where_of_class(self, i, 1), vec_splat(1), &slope);
        vec_store(self->planes + i * LANES, share * slope);
    }
    return share * sum;
}

/* Returns the losses of `count` pixels, and zeros beyond them. `gradient` may be NULL. */
static vec measure_group(const op *op, float *gradient, float scale, const float *outputs,
                         const int32_t *labels, size_t count, float *planes)
{
    const size_t classes = (size_t)op->input.channels;
    const pixel_group group = {planes, classes, (ivec)vec_load_n((const float *)labels, count)};
    for (size_t i = 0; i < classes; i++)
        for (size_t lane = 0; lane < LANES; lane++)
            planes[i * LANES + lane] = lane < count ? outputs[lane * classes + i] : 0;
    const vec losses =
        op->data.loss == LOSS_CE ? cross_entropy(op, &group) : mean_pointwise(op, &group);
    for (size_t i = 0; gradient && i < classes; i++)
        for (size_t lane = 0; lane < count; lane++)
            gradient[lane * classes + i] = labels[lane] < 0 ? 0 : scale * planes[i * LANES + lane];
    const vec counted =
        vec_select(ivec_below(group.labels, ivec_splat(INT32_MAX)), losses, vec_zero());
    return vec_select(vec_first_lanes(count), counted, vec_zero());
}

static void measure_rows(const job *self, size_t first, size_t end, workspace space)
{
    const op *op = self->op;
    const pixel_plan *plan = (const pixel_plan *)self->state;
    const step_state *step = host_address(op, SLOT_STEP);
    const loss_scaler *scaler = host_address(op, SLOT_SCALER);
    const float *sample_weights = host_address(op, SLOT_SAMPLE_WEIGHTS);
    const size_t classes = (size_t)op->input.channels, width = (size_t)op->input.width;
    int32_t *choices = host_address(op, SLOT_CHOICES);
    int32_t *labels = (int32_t *)(space.own + plan->labels);
    for (size_t row = first; row < end; row++) {
        const size_t sample = row / (size_t)op->input.height, start = row * width * classes;
        move_labels(labels, op, sample, (int)(row % (size_t)op->input.height));
        const float weight =
            op->data.place_weight * (sample_weights ? sample_weights[step->position + sample] : 1);
        const float scale = weight * step->gradient_scale * (scaler ? scaler->scale : 1);
        const float *outputs = floats_of(op, SLOT_INPUT) + start;
        const accumulator result = op_has(op, SLOT_OUTPUT)
                                       ? accumulator_run(op, start, space.own + plan->gradient)
                                       : (accumulator){0};
        for (size_t x = 0; choices && x < width; x++)
            choose_class(choices + 2 * (row * width + x), outputs + x * classes, classes,
                         labels[x]);
        vec sums = vec_zero();
        for (size_t x = 0; x < width; x += LANES)
            sums += measure_group(op, result.values ? result.values + x * classes : NULL, scale,
                                  outputs + x * classes, labels + x, MIN(width - x, LANES),
                                  space.own + plan->planes);
        space.shared[row] = weight * vec_sum(sums);
        if (result.values)
            accumulator_finish(op, result, 1, width * classes);
    }
}

void prepare_pixel_loss(job *self)
{
    const op *op = self->op;
    const size_t classes = (size_t)op->input.channels, width = (size_t)op->input.width;
    const size_t rows = (size_t)op->batch * (size_t)op->input.height;
    pixel_plan plan;
    plan.planes = job_reserve_own(self, classes * LANES);
    plan.labels = job_reserve_own(self, width);
    plan.gradient = accumulator_reserve(self, width * classes);
    job_keep_state(self, &plan, sizeof plan);
    job_reserve_shared(self, rows);
    job_add_phase(self, measure_rows, rows,
                  5.0 * (double)(rows * width * classes) + streaming_cycles(op));
    job_add_phase(self, add_terms, (size_t)op->batch, 2.0 * (double)rows);
}
