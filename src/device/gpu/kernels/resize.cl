/* Resizing and its gradient, with a thread for each pack of the result. */

/* Along an axis, output i lies at input (slope * i + offset) / divisor, or at the nearer end. */
typedef struct {
    int64_t slope, offset, divisor;
    int inputs, outputs;
    bool blends;
} resize_rule;

FUNCTION resize_rule rule_of(int kind, int inputs, int outputs)
{
    const bool by_edges = kind == RESIZE_LINEAR, by_corners = kind == RESIZE_LINEAR_CORNERS;
    const resize_rule rule = {(int64_t)inputs * (1 + by_edges) - by_corners,
                              by_edges ? inputs - outputs : 0,
                              by_corners ? max(outputs - 1, 1) : (int64_t)outputs * (1 + by_edges),
                              inputs,
                              outputs,
                              kind != RESIZE_NEAREST};
    return rule;
}

/* The input at or before an output, and the share of the one after that. */
typedef struct {
    int input;
    float next;
} location;

FUNCTION location locate(resize_rule rule, int output)
{
    const int64_t place = rule.slope * output + rule.offset;
    const uint64_t at = place > 0 ? place : 0, input = at / rule.divisor;
    const bool blends = rule.blends && (int)input + 1 < rule.inputs;
    const location result = {(int)input,
                             blends ? (float)(uint32_t)(at - input * rule.divisor) / (float)rule.divisor : 0};
    return result;
}

FUNCTION float share_of(location at, int input)
{
    return input == at.input ? 1 - at.next : at.next;
}

FUNCTION void add_share(pack *sums, GLOBAL const stored *source, int index, float share)
{
    if (share > 0) {
        const pack values = LOAD_PACK(source, index);
        EACH(j)
            sums->at[j] += share * values.at[j];
    }
}

#if OP_RESIZE
KERNEL(BLOCK) resize(OPERANDS)
{
    FOR_EACH_ELEMENT(i);
    const place at = place_of(args->out, i * VECTOR);
    const location row = locate(rule_of(args->resize, args->in.height, args->out.height), at.y);
    const location column = locate(rule_of(args->resize, args->in.width, args->out.width), at.x);
    pack sums = ZEROS;
    FOR(corner, 4) {
        const int y = row.input + corner / 2, x = column.input + corner % 2;
        add_share(&sums, self->input, index_of(args->in, at.sample, y, x, at.channel),
                  share_of(row, y) * share_of(column, x));
    }
    finish_pack(self, i * VECTOR, sums);
}
#endif

#if OP_RESIZE_BACKWARD
/* The first output that lies at this input or beyond. */
FUNCTION int first_output(resize_rule rule, int input)
{
    if (input <= 0 || input >= rule.inputs)
        return input <= 0 ? 0 : rule.outputs;
    const int64_t distance = input * rule.divisor - rule.offset;
    return distance > 0 ? min((int)((uint64_t)(distance + rule.slope - 1) / rule.slope), rule.outputs) : 0;
}

/* Each input collects from the outputs around it, so no two threads write one place. */
KERNEL(BLOCK) resize_backward(OPERANDS)
{
    FOR_EACH_ELEMENT(i);
    const place at = place_of(args->in, i * VECTOR);
    const resize_rule down = rule_of(args->resize, args->in.height, args->out.height);
    const resize_rule across = rule_of(args->resize, args->in.width, args->out.width);
    const int left = first_output(across, at.x - across.blends), right = first_output(across, at.x + 1);
    pack sums = ZEROS;
    for (int y = first_output(down, at.y - down.blends), end = first_output(down, at.y + 1); y < end; y++) {
        const float share = share_of(locate(down, y), at.y);
        for (int x = left; x < right; x++)
            add_share(&sums, self->gradient, index_of(args->out, at.sample, y, x, at.channel),
                      share * share_of(locate(across, x), at.x));
    }
    finish_pack(self, i * VECTOR, sums);
}
#endif
