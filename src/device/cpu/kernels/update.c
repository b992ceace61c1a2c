/* The optimisers, each one pass over the weights and their state; Muon's passes between its
 * products; the gradient's norm; and the loss scale. */
#include "device/cpu/kernels/kernels.h"

/* The weights as an optimiser sees them. */
typedef struct {
    float *master;
    array rounded; /* absent in FP32 */
} parameters;

INLINE parameters parameters_at(const op *self, size_t first)
{
    return (parameters){floats_of(self, op_master_slot(self)) + first,
                        op_has(self, SLOT_MASTER) ? array_at(self, SLOT_WEIGHTS, first)
                                                  : (array){0}};
}

INLINE void parameters_store(parameters self, size_t index, vec value)
{
    vec_store(self.master + index, value);
    if (self.rounded.start)
        array_store(self.rounded, index, value, LANES);
}

void round_weights(const op *self, size_t first, size_t count)
{
    const float *master = floats_of(self, SLOT_MASTER) + first;
    const array rounded = array_at(self, SLOT_WEIGHTS, first);
    for (size_t i = 0; i < count; i += LANES)
        array_store(rounded, i, vec_load(master + i), LANES);
}

static void sgd_update(const op *self, size_t first, const float *gradient, size_t count,
                       float scale, float decay)
{
    const optimizer settings = self->optimizer;
    const vec rate = vec_splat(-learning_rate_of(self)), momentum = vec_splat(settings.momentum);
    const parameters weights = parameters_at(self, first);
    float *velocities = settings.momentum > 0 ? floats_of(self, SLOT_VELOCITY) + first : NULL;
    for (size_t i = 0; i < count; i += LANES) {
        const vec weight = vec_load(weights.master + i);
        vec direction = vec_fma(vec_splat(decay), weight, scale * vec_load(gradient + i));
        if (velocities) {
            const vec velocity = vec_fma(momentum, vec_load(velocities + i), direction);
            vec_store(velocities + i, velocity);
            direction = settings.nesterov ? vec_fma(momentum, velocity, direction) : velocity;
        }
        parameters_store(weights, i, vec_fma(rate, direction, weight));
    }
}

static void adam_update(const op *self, size_t first, const float *gradient, size_t count,
                        float scale, float decay)
{
    step_state step = *(const step_state *)host_address(self, SLOT_STEP);
    const loss_scaler *scaler = host_address(self, SLOT_SCALER);
    if (scaler) {
        step.first_correction = scaler->first_correction;
        step.second_correction = scaler->second_correction;
    }
    /* Adam decays through the gradient, AdamW beside it. */
    const bool decoupled = self->optimizer.kind == OPTIMIZER_ADAMW;
    const vec inner_decay = vec_splat(decoupled ? 0 : decay);
    const vec outer_decay = vec_splat(decoupled ? decay : 0);
    const float beta1 = (float)self->optimizer.beta1, rest1 = (float)(1 - self->optimizer.beta1);
    const float beta2 = (float)self->optimizer.beta2, rest2 = (float)(1 - self->optimizer.beta2);
    const parameters weights = parameters_at(self, first);
    float *means = floats_of(self, SLOT_VELOCITY) + first;
    float *squares = floats_of(self, SLOT_SQUARES) + first;
    for (size_t i = 0; i < count; i += LANES) {
        const vec weight = vec_load(weights.master + i);
        const vec slope = vec_fma(inner_decay, weight, scale * vec_load(gradient + i));
        const vec mean = vec_fma(vec_splat(beta1), vec_load(means + i), rest1 * slope);
        const vec square = vec_fma(vec_splat(beta2), vec_load(squares + i), rest2 * slope * slope);
        vec_store(means + i, mean);
        vec_store(squares + i, square);
        const vec size = vec_fma(vec_sqrt(square), vec_splat(step.second_correction),
                                 vec_splat((float)ADAM_EPSILON));
        const vec direction = vec_fma(outer_decay, weight, step.first_correction * mean / size);
        parameters_store(weights, i, vec_fma(vec_splat(-step.learning_rate), direction, weight));
    }
}

void update_weights(const op *self, size_t first, const float *gradient, size_t count, float scale)
{
    const optimizer *settings = &self->optimizer;
    const bool is_sgd = settings->kind == OPTIMIZER_SGD;
    const size_t end = settings->decay_end;
    const size_t decayed = end == 0 ? count : MIN(count, end - MIN(first, end));
    (is_sgd ? sgd_update : adam_update)(self, first, gradient, decayed, scale,
                                        settings->weight_decay);
    if (decayed < count)
        (is_sgd ? sgd_update : adam_update)(self, first + decayed, gradient + decayed,
                                            count - decayed, scale, 0);
}

static bool is_skipped(const op *self)
{
    const loss_scaler *scaler = host_address(self, SLOT_SCALER);
    return scaler && scaler->unscale == 0;
}

/* What unscales and clips the gradient. */
static float gradient_factor(const op *self)
{
    const float *squared_norm = host_address(self, SLOT_SQUARED_NORM);
    const loss_scaler *scaler = host_address(self, SLOT_SCALER);
    const float scale = scaler ? scaler->unscale : 1;
    if (!squared_norm)
        return scale;
    return scale * fminf(1, self->optimizer.clip / (scale * sqrtf(*squared_norm) + 1e-6f));
}

static void update_lines(const job *self, size_t first, size_t end, workspace space)
{
    (void)space;
    const op *op = self->op;
    if (!is_skipped(op))
        update_weights(op, first * LINE, floats_of(op, SLOT_WEIGHT_GRADIENT) + first * LINE,
                       (end - first) * LINE, gradient_factor(op));
}

void prepare_update(job *self)
{
    self->kernel = self->op->optimizer.kind == OPTIMIZER_SGD ? "sgd" : "adam";
    job_add_phase(self, update_lines, self->op->count / LINE, streaming_cycles(self->op));
}

static void momentum_lines(const job *self, size_t first, size_t end, workspace space)
{
    (void)space;
    const op *op = self->op;
    const float *gradient = floats_of(op, SLOT_WEIGHT_GRADIENT), scale = gradient_factor(op);
    float *velocities = floats_of(op, SLOT_VELOCITY), *directions = floats_of(op, SLOT_OUTPUT);
    if (is_skipped(op)) {
        memset(directions + first * LINE, 0, (end - first) * LINE * sizeof(float));
        return;
    }
    const vec momentum = vec_splat(op->optimizer.momentum);
    for (size_t i = first * LINE; i < end * LINE; i += LANES) {
        const vec slope = scale * vec_load(gradient + i);
        const vec velocity = vec_fma(momentum, vec_load(velocities + i), slope);
        vec_store(velocities + i, velocity);
        vec_store(directions + i, vec_fma(momentum, velocity, slope));
    }
}

void prepare_momentum(job *self)
{
    job_add_phase(self, momentum_lines, self->op->count / LINE, streaming_cycles(self->op));
}

static void weighted_sum_lines(const job *self, size_t first, size_t end, workspace space)
{
    (void)space;
    const op *op = self->op;
    const bool skips = is_skipped(op);
    const float *input = floats_of(op, SLOT_INPUT);
    const float *other = skips ? NULL : host_address(op, SLOT_OTHER);
    float *output = floats_of(op, SLOT_OUTPUT), own = skips ? 1 : op->factors.input;
    if (!skips && op_has(op, SLOT_SQUARED_NORM))
        own /= sqrtf(*floats_of(op, SLOT_SQUARED_NORM)) + (float)NORM_EPSILON;
    const vec factor =
        vec_splat(op->factors.other * (op_has(op, SLOT_STEP) ? learning_rate_of(op) : 1));
    for (size_t i = first * LINE; i < end * LINE; i += LANES) {
        const vec value = own * vec_load(input + i);
        vec_store(output + i, other ? vec_fma(factor, vec_load(other + i), value) : value);
    }
}

void prepare_weighted_sum(job *self)
{
    job_add_phase(self, weighted_sum_lines, self->op->count / LINE, streaming_cycles(self->op));
}

/* Short enough to be summed in floats; the pieces are summed in double. */
enum { NORM_PIECE = 4096 };

static void square_pieces(const job *self, size_t first, size_t end, workspace space)
{
    const float *gradient = floats_of(self->op, SLOT_WEIGHT_GRADIENT);
    for (size_t piece = first; piece < end; piece++) {
        vec sum = vec_zero();
        for (size_t i = piece * NORM_PIECE; i < MIN((piece + 1) * NORM_PIECE, self->op->count);
             i += LANES)
            sum += vec_load(gradient + i) * vec_load(gradient + i);
        space.shared[piece] = vec_sum(sum);
    }
}

static void add_pieces(const job *self, size_t first, size_t end, workspace space)
{
    (void)first;
    (void)end;
    double sum = 0;
    for (size_t piece = 0; piece < DIVIDE_UP(self->op->count, NORM_PIECE); piece++)
        sum += space.shared[piece];
    *floats_of(self->op, SLOT_OUTPUT) = (float)sum;
}

void prepare_squared_norm(job *self)
{
    const size_t pieces = DIVIDE_UP(self->op->count, NORM_PIECE);
    job_reserve_shared(self, pieces);
    job_add_phase(self, square_pieces, pieces, streaming_cycles(self->op));
    job_add_phase(self, add_pieces, 1, 0);
}

static void update_loss_scale(const job *self, size_t first, size_t end, workspace space)
{
    (void)first;
    (void)end;
    (void)space;
    const op *op = self->op;
    loss_scaler *scaler = (loss_scaler *)floats_of(op, SLOT_SCALER);
    const float scale = scaler->scale;
    const bool is_good = scale > 0 && isfinite(*floats_of(op, SLOT_SQUARED_NORM));
    const bool grows = is_good && scaler->streak + 1 >= LOSS_SCALE_STREAK;
    const float next = grows ? MIN(2 * scale, LOSS_SCALE_GREATEST) : is_good ? scale : scale / 2;
    scaler->scale = next < LOSS_SCALE_LEAST ? 0 : next;
    scaler->unscale = is_good ? 1 / scale : 0;
    scaler->streak = is_good && !grows ? scaler->streak + 1 : 0;
    scaler->taken += is_good;
    scaler->skipped += !is_good;
    if (is_good) {
        scaler->first_correction = (float)(-1 / expm1(scaler->taken * log(op->optimizer.beta1)));
        scaler->second_correction =
            (float)(1 / sqrt(-expm1(scaler->taken * log(op->optimizer.beta2))));
    } else if (op_has(op, SLOT_RUNNING)) {
        memcpy(floats_of(op, SLOT_RUNNING), floats_of(op, SLOT_BACKUP), op_bytes(op, SLOT_RUNNING));
    }
}

void prepare_loss_scale(job *self)
{
    job_add_phase(self, update_loss_scale, 1, 0);
}
