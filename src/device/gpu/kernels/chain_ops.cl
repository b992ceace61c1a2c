/* The ops of a chain, each computed by one team within its work area. */

/* ---- Sums. Part p of `parts` has every such term from the p-th on. ---- */

FUNCTION void take_part(const chain *self, const op *bound, int parts, int i, float sum)
{
    if (parts == 1)
        finish(bound, i, sum);
    else
        self->work[i] = sum;
}

FUNCTION void join_parts(const chain *self, const op *bound, int parts, int results)
{
    GLOBAL_BARRIER();
    if (parts > 1 && THREAD < results) {
        float sum = 0;
        for (int part = 0; part < parts; part++)
            sum += self->work[part * results + THREAD];
        finish(bound, THREAD, sum);
    }
    GLOBAL_BARRIER();
}

/* Each sample's `values` times the link's matrix, or times its transpose. */
FUNCTION void chain_product(const chain *self, const chain_link *link, int step, int values,
                            bool back)
{
    const op bound = op_of_link(self, link, step);
    const int columns = back ? link->inputs : link->outputs, results = BATCH * columns;
    const int terms = back ? link->outputs : link->inputs;
    const int across = back ? link->pitch : 1, along = back ? 1 : link->pitch;
    FOR_TEAM(i, link->parts * results) {
        const int part = i / results, sample = i % results / columns, column = i % columns;
        const bool has_bias = !back && link->arguments.has_bias && part == 0;
        float sum = has_bias ? bound.weights[terms * along + column] : 0;
        for (int term = part; term < terms; term += link->parts)
            sum += self->work[values + sample * terms + term] *
                   bound.weights[column * across + term * along];
        take_part(self, &bound, link->parts, i, sum);
    }
    join_parts(self, &bound, link->parts, results);
}

/* ---- The first layer, before the blocks meet and after ---- */

FUNCTION void multiply_slice(const chain *self, int step)
{
    CHAIN_LINK(link, FIRST_LINK);
    FOR_TEAM(i, BATCH * link->outputs) {
        const int sample = i / link->outputs, column = i % link->outputs;
        float sum = 0;
        for (int row = 0; row < SLICE; row++)
            sum += FED_INPUTS(step)[sample * SLICE + row] *
                   self->work[link->matrix + row * link->pitch + column];
        exchange_of(self, link, step, BLOCK_X)[i] = sum;
    }
}

FUNCTION void add_slices(const chain *self, int step)
{
    CHAIN_LINK(link, FIRST_LINK);
    const op bound = op_of_link(self, link, step);
    const int results = BATCH * link->outputs;
    FOR_TEAM(i, link->parts * results) {
        float sum = 0;
        UNROLL /* so that the loads, which go to the L2 cache, are under way together */
        for (int turn = 0; turn < DIVIDE_UP(BLOCKS, link->parts); turn++) {
            const int block = turn * link->parts + i / results;
            sum += block < BLOCKS ? exchange_of(self, link, step, block)[i % results] : 0;
        }
        take_part(self, &bound, link->parts, i, sum);
    }
    join_parts(self, &bound, link->parts, results);
}

/* ---- The later ops. Each ends with a barrier. ---- */

FUNCTION void chain_linear(const chain *self, const chain_link *link, int step)
{
    chain_product(self, link, step, link->input, false);
}

FUNCTION void chain_input_gradient(const chain *self, const chain_link *link, int step)
{
    chain_product(self, link, step, link->gradient, true);
}

FUNCTION void chain_update(const chain *self, const chain_link *link, int step)
{
    const op bound = op_of_link(self, link, step);
    GLOBAL const float *inputs = link->is_sliced ? FED_INPUTS(step) : self->work + link->input;
    const int width = link->is_sliced ? SLICE : link->inputs;
    const int first_row = link->is_sliced ? BLOCK_X * SLICE : 0; /* the bias is the layer's last */
    FOR_TEAM(i, link->held_rows * link->outputs) {
        const int row = i / link->outputs, column = i % link->outputs;
        float gradient = 0;
        for (int sample = 0; sample < BATCH; sample++)
            gradient += self->work[link->gradient + sample * link->outputs + column] *
                        (row < width ? inputs[sample * width + row] : 1);
        move_weight(&bound, row * link->pitch + column, gradient, first_row + row >= link->inputs);
    }
    GLOBAL_BARRIER();
}

FUNCTION void chain_map(const chain *self, const chain_link *link, int step)
{
    const op bound = op_of_link(self, link, step);
    FOR_TEAM(i, BATCH * link->arguments.sample_size)
        finish(&bound, i, self->work[link->input + i]);
    GLOBAL_BARRIER();
}

/* Three figures: the greatest value, the log of the exponentials' sum, and the shares' sum. */
FUNCTION void softmax_statistics(GLOBAL float *statistics, GLOBAL const float *values,
                           GLOBAL const float *shares)
{
    float greatest = LOWEST, sum = 0, all_shares = 0;
    for (int i = 0; i < OUTPUTS; i++)
        greatest = fmax(greatest, values[i]);
    for (int i = 0; i < OUTPUTS; i++) {
        sum += exp(values[i] - greatest);
        all_shares += shares[i];
    }
    statistics[0] = greatest;
    statistics[1] = log(sum);
    statistics[2] = all_shares;
}

FUNCTION void chain_loss(const chain *self, const chain_link *link, int step)
{
    const op bound = op_of_link(self, link, step);
    GLOBAL const float *values = self->work + link->input, *targets = FED_TARGETS(step);
    GLOBAL float *terms = self->work + link->spare, *statistics = terms + BATCH * OUTPUTS;
    FOR_TEAM(sample, IS_CROSS_ENTROPY ? BATCH : 0)
        softmax_statistics(statistics + 3 * sample, values + sample * OUTPUTS, targets + sample * OUTPUTS);
    GLOBAL_BARRIER();
    FOR_TEAM(i, BATCH * OUTPUTS) {
        float slope;
        if (IS_CROSS_ENTROPY) {
            GLOBAL const float *own = statistics + 3 * (i / OUTPUTS);
            const float log_probability = values[i] - own[0] - own[1];
            terms[i] = -targets[i] * log_probability;
            slope = own[2] * exp(log_probability) - targets[i];
        } else {
            const float parameter = WEIGHS_CLASSES ? self->class_weights[i % OUTPUTS] : 1;
            terms[i] = pointwise(link->arguments.loss, values[i], targets[i], parameter, &slope) / OUTPUTS;
            slope /= OUTPUTS;
        }
        const float first_target = targets[i / OUTPUTS * OUTPUTS];
        if (first_target != first_target)
            terms[i] = slope = 0;
        finish(&bound, i, bound.state->gradient_scale * slope);
    }
    GLOBAL_BARRIER();
    /* No later op touches the terms. */
    FOR_TEAM_FROM_LAST(sample, BATCH) {
        float loss = 0;
        for (int i = 0; i < OUTPUTS; i++)
            loss += terms[sample * OUTPUTS + i];
        if (BLOCK_X == 0)
            self->losses[bound.state->position + sample] = loss;
    }
}
