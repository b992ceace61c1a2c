/* Packs of a conv's input and of its output's gradient, read through the fused pool and norms.
 * Fetching one only starts its loads. */

typedef struct {
    pooled_gradient first; /* whose `values` alone serve for the input */
    encoded norm_input;
    bool is_inside;
} conv_term;

FUNCTION conv_term no_term(void)
{
    const conv_term none = {{encoded_zeros(), {{0}}, 0}, encoded_zeros(), false};
    return none;
}

/* The input under a tap of an output's window. The sum is taken so that a loop over either one can
 * keep the other's part. */
FUNCTION conv_term fetch_input(const op *self, place pixel, place tap, bool wanted)
{
    const op_arguments *args = self->args;
    const int top = pixel.y * args->y.stride - args->y.pad_before, down = tap.y * args->y.dilation;
    const int left = pixel.x * args->x.stride - args->x.pad_before, across = tap.x * args->x.dilation;
    conv_term term = no_term();
    term.is_inside = wanted && is_inside(args->in, top + down, left + across);
    if (term.is_inside)
        term.first.values = FETCH(self->input, index_of(args->in, pixel.sample, top, left, 0) +
                                                   index_of(args->in, 0, down, across, tap.channel));
    return term;
}

FUNCTION conv_term fetch_output_gradient(const op *self, place at, bool wanted)
{
    conv_term term = no_term();
    term.is_inside = wanted;
    term.first = fetch_gradient(self, at, wanted);
    if (wanted && HAS(SLOT_AFTER_WEIGHTS))
        term.norm_input =
            FETCH(self->after_input, index_of(self->args->out, at.sample, at.y, at.x, at.channel));
    return term;
}

/* Whether the values are anything but what was fetched. */
FUNCTION bool is_changed(const op *self, bool of_gradient)
{
    return of_gradient ? IS_POOLED || HAS(SLOT_AFTER_WEIGHTS) : HAS(SLOT_BEFORE_WEIGHTS);
}

FUNCTION coefficient_pack term_coefficients(const op *self, bool of_gradient, int channel)
{
    const coefficient_pack none = {{{0}}};
    if (of_gradient ? !HAS(SLOT_AFTER_WEIGHTS) : !HAS(SLOT_BEFORE_WEIGHTS))
        return none;
    const norm_view norm = of_gradient ? norm_after(self) : norm_before(self);
    return load_coefficients(norm, of_gradient, min(channel, norm.channels - VECTOR));
}

/* Padding comes after a norm, and so stays zero. */
FUNCTION pack term_values(const op *self, bool of_gradient, conv_term term, const coefficient_pack *norm)
{
    pack values = of_gradient ? unpooled(self, term.first) : decode(term.first.values);
    const pack input = decode(term.norm_input);
    EACH(j)
        if (of_gradient && HAS(SLOT_AFTER_WEIGHTS))
            values.at[j] = term.is_inside ? norm_input_gradient(norm->at[j], values.at[j], input.at[j]) : 0;
        else if (!of_gradient && HAS(SLOT_BEFORE_WEIGHTS))
            values.at[j] = term.is_inside ? through_norm(self, norm->at[j], values.at[j]) : 0;
    return values;
}
