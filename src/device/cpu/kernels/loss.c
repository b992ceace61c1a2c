/* The losses with their gradients, a place at a time. */
#include "device/cpu/kernels/losses.h"

typedef struct {
    const float *outputs;
    float *gradient; /* scratch, when none is asked for */
    size_t count;
    const float *targets; /* NULL for a class */
    uint32_t label;
    float scale;
} place;

INLINE vec one_hot(const place *self, size_t first, float hot)
{
    const ivec classes = ivec_lanes() + (uint32_t)first + (self->count == 1 ? 1u : 0u);
    return vec_select(ivec_equal(classes, ivec_splat(self->label)), vec_splat(hot), vec_zero());
}

static float cross_entropy(const op *op, const place *self)
{
    vec greatest = vec_splat(-INFINITY), sums = vec_zero();
    FOR_VECTORS(i, n, self->count, {
        greatest = vec_max(
            greatest, vec_select(vec_first_lanes(n), vec_load_n(self->outputs + i, n), greatest));
    });
    const float peak = vec_greatest(greatest), smoothing = op->data.label_smoothing;
    const float *weights = host_address(op, SLOT_CLASS_WEIGHTS);
    /* Each class's share of the target: the loss is the sum of share * (log(sum) - logit). */
    vec shares = vec_zero(), weighted_logits = vec_zero();
    const float spread = smoothing / (float)self->count;
    FOR_VECTORS(i, n, self->count, {
        const vec logit = vec_load_n(self->outputs + i, n) - peak;
        const vec_mask inside = vec_first_lanes(n);
        const vec power = vec_select(inside, vec_exp(logit), vec_zero());
        vec share = vec_select(inside, one_hot(self, i, 1 - smoothing) + spread, vec_zero());
        share = weights ? share * vec_load(weights + i) : share;
        sums += power;
        shares += share;
        weighted_logits = vec_fma(share, logit, weighted_logits);
        vec_store_n(self->gradient + i, power, n);
    });
    const float sum = vec_sum(sums), total = weights ? vec_sum(shares) : 1, factor = total / sum;
    FOR_VECTORS(i, n, self->count, {
        vec share = one_hot(self, i, 1 - smoothing) + spread;
        share = weights ? share * vec_load(weights + i) : share;
        vec_store_n(self->gradient + i,
                    self->scale * (factor * vec_load_n(self->gradient + i, n) - share), n);
    });
    return total * logf(sum) - vec_sum(weighted_logits);
}

static float mean_pointwise(const op *op, const place *self)
{
    const float *scales = host_address(op, SLOT_SCALING), scale = self->scale / (float)self->count;
    const float *per_output = host_address(op, SLOT_CLASS_WEIGHTS);
    const size_t stride = parameter_stride((int)self->count);
    vec sums = vec_zero();
    for (size_t i = 0; i < self->count; i += LANES) {
        const size_t n = self->count - i;
        vec target = self->targets ? vec_load_n(self->targets + i, n) : one_hot(self, i, 1), slope;
        if (self->targets && scales)
            target = vec_fma(target, vec_load(scales + i), vec_load(scales + stride + i));
        const vec loss = pointwise(op->data.loss, vec_load_n(self->outputs + i, n), target,
                                   per_output ? vec_load(per_output + i) : vec_splat(1), &slope);
        sums += vec_select(vec_first_lanes(n), loss, vec_zero());
        vec_store_n(self->gradient + i, scale * slope, n);
    }
    return vec_sum(sums) / (float)self->count;
}

static float measure(const op *op, const place *self, size_t index)
{
    const bool is_ignored = self->targets ? isnan(self->targets[0]) : (int32_t)self->label < 0;
    int32_t *choices = host_address(op, SLOT_CHOICES);
    if (is_ignored) {
        if (choices)
            choices[2 * index] = choices[2 * index + 1] = 0;
        clear_block(self->gradient, 0, 1, self->count);
        return 0;
    }
    if (choices)
        choose_class(choices + 2 * index, self->outputs, self->count, (int32_t)self->label);
    return op->data.loss == LOSS_CE ? cross_entropy(op, self) : mean_pointwise(op, self);
}

/* The loss of a sample's only place is the sample's. Those of several wait in the workspace. */
static void measure_places(const job *self, size_t first, size_t end, workspace space)
{
    const op *op = self->op;
    const step_state *step = host_address(op, SLOT_STEP);
    const uint32_t *order = host_address(op, SLOT_ORDER), *labels = host_address(op, SLOT_TARGETS);
    const bool has_labels = op->tensors[SLOT_TARGETS].type == TYPE_I32;
    const size_t count = (size_t)op->input.channels, places = shape_pixels(op->input);
    const size_t target_step = op_target_step(op);
    const loss_scaler *scaler = host_address(op, SLOT_SCALER);
    const float *sample_weights = host_address(op, SLOT_SAMPLE_WEIGHTS);
    const bool has_gradient = op_has(op, SLOT_OUTPUT);
    float *losses = places > 1 ? space.shared : floats_of(op, SLOT_LOSSES) + step->position;
    for (size_t i = first; i < end; i++) {
        const size_t sample = places > 1 ? i / places : i, position = step->position + sample;
        const float weight =
            op->data.place_weight * (sample_weights ? sample_weights[position] : 1);
        const size_t within = (i - sample * places) * (has_labels ? 1 : count);
        const size_t row = (op->data.staged ? sample : order[position]) * target_step + within;
        /* Shuffled targets are far apart, so those of the next batch are fetched now. */
        const size_t later = order[MIN(position + (size_t)op->batch, op->data.positions - 1)];
        if (!op->data.staged)
            __builtin_prefetch(labels + later * target_step + within);
        const accumulator result = has_gradient ? accumulator_run(op, i * count, space.own)
                                                : (accumulator){.values = space.own};
        const place current = {floats_of(op, SLOT_INPUT) + i * count,
                               result.values,
                               count,
                               has_labels ? NULL : floats_of(op, SLOT_TARGETS) + row,
                               has_labels ? labels[row] : 0,
                               weight * step->gradient_scale * (scaler ? scaler->scale : 1)};
        losses[i] = weight * measure(op, &current, i);
        if (has_gradient)
            accumulator_finish(op, result, 1, count);
    }
}

void prepare_loss(job *self)
{
    const op *op = self->op;
    if (op->input.kind == SHAPE_IMAGE && op->tensors[SLOT_TARGETS].type == TYPE_I32) {
        prepare_pixel_loss(self);
        return;
    }
    const size_t batch = (size_t)op->batch, places = batch * shape_pixels(op->input);
    job_reserve_own(self, (size_t)op->input.channels);
    job_add_phase(self, measure_places, places, 100.0 * (double)places + streaming_cycles(op));
    if (places > batch) {
        job_reserve_shared(self, places);
        job_add_phase(self, add_terms, batch, 2.0 * (double)places);
    }
}
