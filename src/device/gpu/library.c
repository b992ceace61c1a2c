/* Sends a pass of a linear or a conv to a vendor's library, and does the rest with our kernels.
 *
 * An operand that the library cannot take where it lies is staged in scratch: a conv's weights,
 * by filters.c; 16-bit operands whose channels are too odd for the tensor cores; and a
 * linear's 16-bit result that has an epilogue to come, which is kept in FP32 to be rounded once. */
#include "device/gpu/lowering.h"

enum { TENSOR_CORE_CHANNELS = 8 }; /* they load 16 bytes at a time */

/* A library's call brings several more launches, and a stored weight gradient. Unless it was asked
 * for by name, it is therefore tried only on products of this many multiplications. */
static const double large_product = 0x1p28;

gpu_library *library_for(const gpu *self, const op *product)
{
    const bool linear = is_dense(product);
    if (!linear && !op_is_conv(product))
        return NULL;
    const element_type type = product->tensors[SLOT_WEIGHTS].type;
    if (type == TYPE_BF16 && self->architecture < FIRST_WITH_BF16)
        return NULL;
    const double multiplications = (double)product->batch * (double)shape_size(product->output) *
                                   (double)op_weight_rows(product);
    const bool small = multiplications < large_product;
    const bool skinny = op_is_linear(product) && product->batch <= SKINNY_BATCH;
    if (!self->libraries_take_all && (skinny || small))
        return NULL;
    return linear ? self->linear_library : self->conv_library;
}

/* The layer's input or output, or the gradient of that: rows of channels. */
typedef struct {
    size_t rows;
    int channels, padded_channels;
} side;

/* A pass on its way to the library. */
typedef struct {
    lowering *lowering;
    gpu_product product;
    side input, output;
    size_t weight_rows;   /* with the padding */
    size_t scratch_bytes; /* that the staged operands take */
    bool stages_weights, stages_result;
} library_pass;

static side side_of(const op *self, shape sample)
{
    /* Padding each group would multiply the work of a depthwise conv. */
    const bool pads =
        type_is_half(self->tensors[SLOT_WEIGHTS].type) && (is_dense(self) || self->groups == 1);
    const size_t channels = op_is_linear(self) ? shape_size(sample) : (size_t)sample.channels;
    return (side){self->batch * (shape_size(sample) / channels), (int)channels,
                  (int)ROUND_UP(channels, pads ? TENSOR_CORE_CHANNELS : 1)};
}

static bool is_padded(side self)
{
    return self.padded_channels != self.channels;
}

static size_t padded_size(side self)
{
    return self.rows * (size_t)self.padded_channels;
}

static size_t staged_weights_size(const library_pass *self)
{
    const op *op = self->product.op;
    return self->weight_rows * (is_dense(op) ? parameter_stride(op->output.channels)
                                             : (size_t)self->output.padded_channels);
}

static tensor stage(library_pass *self, element_type type, size_t elements)
{
    const tensor staged = {.type = type, .offset = self->scratch_bytes};
    self->scratch_bytes += ROUND_UP(elements * type_size(type), SCRATCH_ALIGNMENT);
    return staged;
}

static tensor place_source(library_pass *self, op_slot slot, side source)
{
    const tensor given = self->product.op->tensors[slot];
    return is_padded(source) ? stage(self, given.type, padded_size(source)) : given;
}

/* A clamp is the one epilogue that gives the same whether it comes before a rounding or after. */
static bool epilogue_would_round(const op *self)
{
    op rest = *self;
    if (activations[rest.epilogue.activation.kind].ceiling > 0)
        rest.epilogue.activation.kind = ACTIVATION_NONE;
    return op_has_epilogue(&rest);
}

/* A linear's library can give FP32 from 16 bits, but takes a bias only of the result's type. */
static void place_output(library_pass *self, side result)
{
    gpu_product *product = &self->product;
    const op *op = product->op;
    const tensor weights = op->tensors[SLOT_WEIGHTS], output = op->tensors[SLOT_OUTPUT];
    const bool would_round_twice =
        is_dense(op) && type_is_half(output.type) && epilogue_would_round(op);
    self->stages_result = is_padded(result) || would_round_twice;
    product->result = self->stages_result
                          ? stage(self, is_dense(op) ? TYPE_F32 : weights.type, padded_size(result))
                          : output;
    if (!is_dense(op) || product->pass != PASS_FORWARD || !op->has_bias ||
        product->result.type != weights.type)
        return;
    product->bias = weights;
    product->bias.offset +=
        op_weight_rows(op) * parameter_stride(op->output.channels) * type_size(weights.type);
}

static library_pass plan_library_pass(lowering *lowering, product_pass pass)
{
    const op *op = lowering->op;
    const tensor weights = op->tensors[SLOT_WEIGHTS];
    library_pass self = {
        .lowering = lowering, .input = side_of(op, op->input), .output = side_of(op, op->output)};
    self.weight_rows = op_weight_rows(op) * self.input.padded_channels / self.input.channels;
    self.stages_weights = !is_dense(op) || is_padded(self.input);
    gpu_product *product = &self.product;
    *product = (gpu_product){.op = op,
                             .pass = pass,
                             .offer = lowering->choice.offer,
                             .rows = self.input.rows,
                             .inputs = self.input.padded_channels,
                             .outputs = self.output.padded_channels};
    const bool from_gradient = pass == PASS_INPUT_GRADIENT;
    product->first = from_gradient ? place_source(&self, SLOT_GRADIENT, self.output)
                                   : place_source(&self, SLOT_INPUT, self.input);
    if (pass == PASS_WEIGHT_GRADIENT) {
        product->second = place_source(&self, SLOT_GRADIENT, self.output);
        product->result = self.stages_weights ? stage(&self, is_dense(op) ? TYPE_F32 : weights.type,
                                                      staged_weights_size(&self))
                                              : op->tensors[SLOT_WEIGHT_GRADIENT];
    } else {
        product->second =
            self.stages_weights ? stage(&self, weights.type, staged_weights_size(&self)) : weights;
        place_output(&self, from_gradient ? self.input : self.output);
    }
    return self;
}

/* Padding must leave the operands within reach of our kernels' indices. And a conv's library gives
 * only the type that it takes, which would round the network's result. */
static bool is_possible(const library_pass *self)
{
    const gpu_product *product = &self->product;
    const op *op = product->op;
    const size_t largest =
        MAX(MAX(padded_size(self->input), padded_size(self->output)), staged_weights_size(self));
    const bool widens = product->pass == PASS_FORWARD &&
                        op->tensors[SLOT_OUTPUT].type != op->tensors[SLOT_WEIGHTS].type;
    return largest <= GPU_MAX_ELEMENTS && (is_dense(op) || !widens);
}

/* Points the next launches at a staged operand. */
static void select_staged(const library_pass *self, tensor staged, side sizes)
{
    op_arguments *arguments = &self->lowering->arguments;
    arguments->scratch_offset = staged.offset;
    arguments->stages_halves = type_is_half(staged.type);
    arguments->channels = sizes.channels;
    arguments->padded_channels = sizes.padded_channels;
}

static xarxa_status pad(const library_pass *self, const char *kernel, tensor staged, side source)
{
    if (!is_padded(source))
        return XARXA_OK;
    select_staged(self, staged, source);
    return launch_elements(self->lowering, kernel, padded_size(source), 1);
}

/* Takes the place of the staged ones, with which the call had its dry run. */
static xarxa_status find_filters(const library_pass *self, gpu_product *product)
{
    const op *conv = product->op;
    const int groups = conv->groups;
    const filter_layer layer = {.inputs = self->input.channels / groups,
                                .padded_inputs = self->input.padded_channels / groups,
                                .length = (int)self->weight_rows,
                                .outputs = self->output.channels,
                                .filters = self->output.padded_channels,
                                .stride = (int)parameter_stride(self->output.channels)};
    size_t *offset = &filters_of(product)->offset;
    return product->pass == PASS_WEIGHT_GRADIENT ? unpack_filters(self->lowering, layer, offset)
                                                 : pack_filters(self->lowering, layer, offset);
}

static xarxa_status stage_sources(const library_pass *self)
{
    const gpu_product *product = &self->product;
    TRY(product->pass == PASS_INPUT_GRADIENT
            ? pad(self, "pad_gradient", product->first, self->output)
            : pad(self, "pad_input", product->first, self->input));
    if (product->pass == PASS_WEIGHT_GRADIENT)
        return pad(self, "pad_gradient", product->second, self->output);
    if (!self->stages_weights || !is_dense(product->op))
        return XARXA_OK;
    select_staged(self, product->second, self->input);
    return launch_elements(self->lowering, "pad_matrix", staged_weights_size(self), 1);
}

static xarxa_status complete_output(const library_pass *self)
{
    lowering *lowering = self->lowering;
    const gpu_product *product = &self->product;
    const op *op = product->op;
    const bool forward = product->pass == PASS_FORWARD;
    const size_t count = op_elements(op, SLOT_OUTPUT);
    lowering->arguments.has_bias = forward && op->has_bias && product->bias.type == TYPE_NONE;
    const bool is_bare = lowering->arguments.has_bias || op_has_epilogue(op);
    const shape image = op_result_shape(op);
    if (self->stages_result) {
        select_staged(self, product->result, forward ? self->output : self->input);
        TRY(launch_elements(lowering, "collect_output", count, 1));
        lowering->arguments.scratch_offset = 0;
    }
    if (pass_reduces(op, product->pass))
        return lower_sums(lowering, is_bare && !self->stages_result ? "#define COMPLETES 1\n" : "",
                          image);
    if (!is_bare || self->stages_result)
        return XARXA_OK;
    use_chosen(lowering, image.channels % pack_size(op) == 0 ? pack_size(op) : 1, "%s", "");
    return launch_elements(lowering, "complete_output", count / MAX(lowering->vector, 1), 1);
}

static xarxa_status complete_weight_gradient(const library_pass *self)
{
    lowering *lowering = self->lowering;
    const op *op = self->product.op;
    const size_t rows = op_weight_rows(op), stride = parameter_stride(op->output.channels);
    if (is_dense(op) && self->stages_weights) {
        select_staged(self, self->product.result, self->input);
        TRY(launch_elements(lowering, "collect_matrix_gradient", rows * stride, 1));
    } else if (is_dense(op)) {
        TRY(launch_elements(lowering, "clear_padding", rows * (stride - op->output.channels), 1));
    }
    lowering->arguments.scratch_offset = 0;
    return op->has_bias ? lower_sums(lowering, "#define FOR_BIAS 1\n", op->output) : XARXA_OK;
}

static size_t result_size(const library_pass *self)
{
    const product_pass pass = self->product.pass;
    return pass == PASS_WEIGHT_GRADIENT
               ? staged_weights_size(self)
               : padded_size(pass == PASS_FORWARD ? self->output : self->input);
}

xarxa_status lower_library_pass(lowering *self, gpu_library *library, product_pass pass,
                                const gpu_call **call)
{
    const library_pass plan = plan_library_pass(self, pass);
    gpu_step step = {.op = self->op,
                     .library = library,
                     .product = plan.product,
                     .workspace_offset = plan.scratch_bytes};
    if (is_possible(&plan))
        TRY(find_call(self->routine->gpu, &step, result_size(&plan)));
    *call = step.call;
    if (!step.call)
        return XARXA_OK;
    need_scratch(self, step.workspace_offset + step.call->workspace_bytes);
    self->file = "library";
    use_plain(self, "");
    self->arguments.k = (int)op_weight_rows(self->op);

    xarxa_status status = stage_sources(&plan);
    if (status == XARXA_OK && !is_dense(self->op))
        status = find_filters(&plan, &step.product);
    if (status == XARXA_OK)
        status = add_step(self, &step);
    if (status == XARXA_OK)
        return pass == PASS_WEIGHT_GRADIENT ? complete_weight_gradient(&plan)
                                            : complete_output(&plan);
    library->release(library, step.call);
    return status;
}
