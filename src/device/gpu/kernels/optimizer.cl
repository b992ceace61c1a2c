/* What becomes of a weight's gradient: it is stored, or it updates the weight. */

/* A weight that is `past_decay` lies at or beyond the op's `decay_end`. */
FUNCTION void move_weight(const op *self, int index, float gradient, bool past_decay)
{
    const op_arguments *args = self->args;
    GLOBAL float *const master = IS_NARROW ? self->master : self->weights;
    const float weight = master[index];
    const float decay = (past_decay && !args->all_decay ? 0 : args->weight_decay) * weight;
    if (args->optimizer != OPTIMIZER_ADAMW)
        gradient += decay;
    float direction = gradient;
    if (args->optimizer != OPTIMIZER_SGD) {
        const float mean = args->beta1.value * self->velocity[index] + args->beta1.rest * gradient;
        const float square =
            args->beta2.value * self->squares[index] + args->beta2.rest * gradient * gradient;
        self->velocity[index] = mean;
        self->squares[index] = square;
        const bool scaled = HAS(SLOT_SCALER);
        const float first = scaled ? self->scaler->first_correction : self->state->first_correction;
        const float second =
            scaled ? self->scaler->second_correction : self->state->second_correction;
        direction = mean * first / (sqrt(square) * second + ADAM_EPSILON);
        if (args->optimizer == OPTIMIZER_ADAMW)
            direction += decay;
    } else if (args->momentum != 0) {
        const float velocity = args->momentum * self->velocity[index] + gradient;
        self->velocity[index] = velocity;
        direction = args->nesterov ? gradient + args->momentum * velocity : velocity;
    }
    const float updated = weight - self->state->learning_rate * direction;
    master[index] = updated;
    if (IS_NARROW)
        STORE(self->matrix, index, updated);
}

FUNCTION void update_weight(const op *self, int index, float gradient)
{
    move_weight(self, index, gradient, index >= self->args->decay_end);
}

/* Stores a value of a padded row. Whoever has the last column also writes the padding. */
FUNCTION void store_padded(const op *self, GLOBAL float *matrix, int row, int column, float value)
{
    const int stride = self->args->stride;
    matrix[row * stride + column] = value;
    if (column == self->args->out.channels - 1)
        for (int i = column + 1; i < stride; i++)
            matrix[row * stride + i] = 0;
}

FUNCTION void take_weight_gradient(const op *self, int row, int column, float gradient)
{
    if ((OP_LINEAR_BACKWARD || OP_LOOKUP_BACKWARD) && self->args->updates)
        update_weight(self, row * self->args->stride + column, gradient);
    else
        store_padded(self, self->weight_gradient, row, column, gradient);
}
