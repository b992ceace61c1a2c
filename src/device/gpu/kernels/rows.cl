/* Softmax and the losses. Each line of a team takes one of the `count` rows. A line past the last
 * row has a length of zero, and so keeps pace with the others' barriers. */

#define ROW (BLOCK_X * SIDE + LINE)

/* A loss's is F32, and a softmax's is not. */
FUNCTION float input_at(const op *self, int index)
{
    return LOAD_EITHER(SLOT_INPUT, self->input, index);
}

FUNCTION int row_length(const op *self, int length)
{
    return ROW < self->args->count ? length : 0;
}

/* Gives the row's greatest value, and the sum of the exponentials once that is taken off. */
FUNCTION float sum_exponentials(const op *self, IN_SHARED float *shared, int length, float *greatest)
{
    float most = LOWEST, sum = 0;
    for (int i = LANE; i < length; i += SIDE)
        most = fmax(most, input_at(self, ROW * length + i));
    *greatest = max_over_lanes(shared, most);
    for (int i = LANE; i < length; i += SIDE)
        sum += exp(input_at(self, ROW * length + i) - *greatest);
    return sum_over_lanes(shared, sum);
}

#if OP_SOFTMAX
KERNEL(TEAM) softmax(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[TEAM];
    const int length = row_length(self, args->in.channels), first = ROW * length;
    float greatest;
    const float sum = sum_exponentials(self, shared, length, &greatest);
    for (int i = first + LANE; i < first + length; i += SIDE) {
        const float below = input_at(self, i) - greatest;
        store_output(self, i, args->is_logarithm ? below - log(sum) : exp(below) / sum);
    }
}
#endif

#if OP_SOFTMAX_BACKWARD
KERNEL(TEAM) softmax_backward(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[TEAM];
    const int length = row_length(self, args->in.channels), first = ROW * length;
    float sum = 0;
    for (int i = first + LANE; i < first + length; i += SIDE)
        sum += (args->is_logarithm ? 1.0f : LOAD_EITHER(SLOT_OTHER, self->other, i)) *
               LOAD(self->gradient, i);
    sum = sum_over_lanes(shared, sum);
    for (int i = first + LANE; i < first + length; i += SIDE) {
        const float result = LOAD_EITHER(SLOT_OTHER, self->other, i), gradient = LOAD(self->gradient, i);
        store_output(self, i, args->is_logarithm ? gradient - exp(result) * sum : result * (gradient - sum));
    }
}
#endif

/* The place of a loss that a line has. One that is ignored has a length of zero. */
typedef struct {
    int first, length;
    int label;
    GLOBAL const float *targets;
} loss_place;

/* Finds the line's place, and writes the gradient of an ignored one. */
FUNCTION loss_place open_place(const op *self)
{
    const op_arguments *args = self->args;
    const int outputs = args->in.channels, places = args->in.height * args->in.width;
    const int row = min(ROW, args->count - 1), sample = QUOTIENT(row, places);
    const bool has_labels = IS_I32(SLOT_TARGETS);
    const int data_row = self->order[self->state->position + sample];
    int source = row - sample * places;
    bool exists = true;
#if OP_LOSS
    if (args->flip || args->crop || args->shift) {
        const place at = move_back(self, data_row, place_of(args->picture, source));
        exists = is_inside(args->picture, at.y, at.x);
        source = exists ? at.y * args->picture.width + at.x : 0;
    }
#endif
    GLOBAL const float *targets = self->targets + (uint64_t)(args->staged ? sample : data_row) * args->sample_step +
                                  source * (has_labels ? 1 : outputs);
    loss_place own = {row * outputs, row_length(self, outputs), has_labels ? *(GLOBAL const int *)targets : 0, targets};
    if (exists && (has_labels ? own.label >= 0 : *targets == *targets))
        return own;
    for (int i = LANE; HAS(SLOT_OUTPUT) && i < own.length; i += SIDE)
        finish(self, own.first + i, 0);
    own.length = 0;
    return own;
}

/* A class becomes one-hot; with a single output, class 1 is 1 and class 0 is 0. */
FUNCTION float target_of(const op *self, loss_place own, int output)
{
    if (IS_I32(SLOT_TARGETS))
        return own.length == 1 ? own.label : own.label == output;
    const float target = own.targets[output];
    if (!HAS(SLOT_SCALING))
        return target;
    return target * self->scaling[output] + self->scaling[self->args->stride + output];
}

/* The smoothed target, times its class's weight. */
FUNCTION float share_of(const op *self, loss_place own, int output)
{
    const float smoothing = self->args->label_smoothing;
    const float share = (1 - smoothing) * target_of(self, own, output) + smoothing / own.length;
    return HAS(SLOT_CLASS_WEIGHTS) ? share * self->class_weights[output] : share;
}

FUNCTION float place_weight(const op *self, int sample)
{
    const float weight = self->args->place_weight;
    return HAS(SLOT_SAMPLE_WEIGHTS) ? weight * self->sample_weights[self->state->position + sample] : weight;
}

FUNCTION float gradient_scale(const op *self)
{
    const int sample = QUOTIENT(ROW, self->args->in.height * self->args->in.width);
    return place_weight(self, sample) * self->state->gradient_scale * (HAS(SLOT_SCALER) ? self->scaler->scale : 1);
}

/* That of one place among several goes to the scratch, for `sample_losses`. */
FUNCTION void store_loss(const op *self, float loss)
{
    const op_arguments *args = self->args;
    if (LANE == 0 && ROW < args->count && args->count > args->batch)
        self->scratch[ROW] = loss;
    else if (LANE == 0 && ROW < args->count)
        self->losses[self->state->position + ROW] = place_weight(self, ROW) * loss;
}

#if OP_LOSS
KERNEL(TEAM) cross_entropy(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[TEAM];
    const loss_place own = open_place(self);
    float greatest, shares = 0, loss = 0;
    const float log_sum = log(sum_exponentials(self, shared, own.length, &greatest));
    for (int i = LANE; i < own.length; i += SIDE)
        shares += share_of(self, own, i);
    shares = sum_over_lanes(shared, shares);
    for (int i = LANE; i < own.length; i += SIDE) {
        const float log_probability = input_at(self, own.first + i) - greatest - log_sum;
        const float share = share_of(self, own, i);
        loss -= share * log_probability;
        if (HAS(SLOT_OUTPUT))
            finish(self, own.first + i, gradient_scale(self) * (shares * exp(log_probability) - share));
    }
    store_loss(self, sum_over_lanes(shared, loss));
}
#endif

/* `parameter` is the output's quantile, or for `bce` the weight of its positives. */
FUNCTION float pointwise(int kind, float output, float target, float parameter, float *slope)
{
    const float error = output - target;
    switch (kind) {
    case LOSS_BCE: {
        const float more = (parameter - 1) * target, tail = log1p(exp(-fabs(output)));
        *slope = logistic(output) - target - more * (1 - logistic(output));
        return fmax(output, 0.0f) - output * target + tail + more * (fmax(-output, 0.0f) + tail);
    }
    case LOSS_MAE:
        *slope = (error > 0) - (error < 0);
        return fabs(error);
    case LOSS_PINBALL:
        *slope = error > 0 ? 1 - parameter : error < 0 ? -parameter : 0;
        return *slope * error;
    case LOSS_HUBER:
        *slope = fmax(-1.0f, fmin(error, 1.0f));
        return fabs(error) < 1 ? error * error / 2 : fabs(error) - 0.5f;
    default:
        *slope = 2 * error;
        return error * error;
    }
}

#if OP_LOSS
KERNEL(TEAM) pointwise_loss(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[TEAM];
    const loss_place own = open_place(self);
    float loss = 0;
    for (int i = LANE; i < own.length; i += SIDE) {
        float slope;
        const float parameter = HAS(SLOT_CLASS_WEIGHTS) ? self->class_weights[i] : 1;
        loss += pointwise(args->loss, input_at(self, own.first + i), target_of(self, own, i), parameter, &slope);
        if (HAS(SLOT_OUTPUT))
            finish(self, own.first + i, gradient_scale(self) * slope / own.length);
    }
    store_loss(self, sum_over_lanes(shared, loss) / args->in.channels);
}

/* Here a row is a sample's places. */
KERNEL(TEAM) sample_losses(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[TEAM];
    const int places = row_length(self, args->in.height * args->in.width);
    float sum = 0;
    for (int i = LANE; i < places; i += SIDE)
        sum += self->scratch[ROW * places + i];
    store_loss(self, sum_over_lanes(shared, sum));
}

/* Ties go to the lower class. */
FUNCTION int likelier(const op *self, loss_place own, int best, int other)
{
    const float value = input_at(self, own.first + other), greatest = input_at(self, own.first + best);
    return value > greatest || (value == greatest && other < best) ? other : best;
}

/* It is launched without OUTPUT. */
KERNEL(TEAM) choose_classes(OPERANDS)
{
    BIND_OPERANDS;
    SHARED int shared[2][TEAM];
    const loss_place own = open_place(self);
    int best = 0, above = 0;
    for (int i = LANE; i < own.length; i += SIDE) {
        const float value = input_at(self, own.first + i), wanted = input_at(self, own.first + own.label);
        best = likelier(self, own, best, i);
        above += i < own.label ? !(value < wanted) : value > wanted;
    }
    shared[0][THREAD] = best;
    shared[1][THREAD] = above;
    BARRIER();
    if (LANE != 0 || ROW >= args->count)
        return;
    for (int lane = 1; lane < SIDE; lane++) {
        best = likelier(self, own, best, shared[0][THREAD + lane]);
        above += shared[1][THREAD + lane];
    }
    self->choices[2 * ROW] = best;
    self->choices[2 * ROW + 1] = above;
}
#endif
