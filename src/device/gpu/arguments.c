/* An op as the numbers that its kernels receive. */
#include "device/gpu/routine.h"

#include <float.h>
#include <math.h>

_Static_assert(offsetof(op_arguments, picture) + sizeof(op_image) == sizeof(op_arguments),
               "it is hashed and compiled in as words, so it must end without padding");

static op_image image_of(shape self)
{
    return (op_image){self.channels, self.height, self.width};
}

/* The logarithm stays finite at 0. */
static op_beta beta_of(double value)
{
    return (op_beta){(float)value, (float)(1 - value), (float)log(fmax(value, FLT_MIN))};
}

static void describe_augmentation(op_arguments *arguments, const augmentation *self)
{
    arguments->flip = self->flip;
    arguments->alternates = self->alternates;
    arguments->crop = self->crop;
    arguments->shift = self->shift;
    arguments->cutout = self->cutout;
    arguments->picture = image_of(self->shape);
    if (self->planar)
        arguments->picture.channels = 1;
}

static void describe_norms(op_arguments *arguments, const op *conv)
{
    const fused_norms *norms = &conv->norms;
    arguments->input_stride = (int)parameter_stride(conv->input.channels);
    arguments->epsilon = norms->before.epsilon;
    arguments->population = (float)norms->before.population;
    arguments->norm_momentum = norms->before.momentum;
    arguments->after_epsilon = norms->after.epsilon;
    arguments->after_population = (float)norms->after.population;
    arguments->norm_activation = (int)norms->activation.kind;
    arguments->norm_activation_rises = activations[norms->activation.kind].rises;
    arguments->norm_activation_parameter = norms->activation.parameter;
}

static void describe_attention(op_arguments *arguments, const op *self)
{
    const attention_setting *setting = &self->attention;
    arguments->heads = setting->heads;
    arguments->causal = setting->causal;
    arguments->capacity = setting->capacity;
    arguments->input_stride = (int)parameter_stride(setting->capacity);
    arguments->score_scale = (float)sqrt((double)setting->heads / self->output.channels);
    arguments->dropout_threshold = dropout_threshold(setting->dropout);
    arguments->dropout_scale = 1 / (1 - setting->dropout);
}

static void describe_sequence_op(op_arguments *arguments, const op *self)
{
    arguments->length_added = self->length_rule.added;
    arguments->length_divisor = self->length_rule.divisor;
    switch (self->kind) {
    case OP_EMBEDDING:
    case OP_EMBEDDING_BACKWARD:
    case OP_ADD_ROWS:
    case OP_SUM_ROWS:
        arguments->table_rows = self->table.rows;
        arguments->padding_token = self->table.padding - 1;
        arguments->by_columns = self->table.by_columns;
        arguments->broadcast = self->table.broadcast;
        arguments->input_stride = (int)parameter_stride(self->table.rows);
        break;
    case OP_MASK:
        arguments->repeats_last = self->repeats_last;
        break;
    case OP_PICK:
    case OP_PICK_BACKWARD:
        arguments->pick = (int)self->pick;
        break;
    case OP_ROW_NORM:
    case OP_ROW_NORM_BACKWARD:
        arguments->epsilon = self->row_norm.epsilon;
        arguments->centers = self->row_norm.centers;
        break;
    case OP_ATTENTION:
    case OP_ATTENTION_BACKWARD:
    case OP_CACHED_ATTENTION:
        describe_attention(arguments, self);
        break;
    case OP_RECURRENT:
    case OP_RECURRENT_BACKWARD:
        arguments->gates = cell_gates(self->recurrent.cell);
        arguments->reverse = self->recurrent.reverse;
        arguments->input_stride = (int)parameter_stride(self->input.channels);
        break;
    default:
        break;
    }
}

/* The members of the op's union. */
static void describe_particulars(op_arguments *arguments, const op *self)
{
    switch (self->kind) {
    case OP_GATHER:
    case OP_LOSS:
        arguments->sample_step =
            (int)(self->kind == OP_LOSS ? op_target_step(self) : op_sample_step(self));
        arguments->planar = self->data.planar;
        arguments->staged = self->data.staged;
        describe_augmentation(arguments, &self->data.augmentation);
        arguments->loss = (int)self->data.loss;
        arguments->label_smoothing = self->data.label_smoothing;
        arguments->place_weight = self->data.place_weight;
        break;
    case OP_POOL:
    case OP_POOL_BACKWARD:
        arguments->pool = (int)self->pool;
        break;
    case OP_NORM:
    case OP_NORM_WEIGHT_GRADIENT:
    case OP_NORM_BACKWARD:
        arguments->epsilon = self->norm.epsilon;
        arguments->norm_momentum = self->norm.momentum;
        arguments->population = (float)self->norm.population;
        break;
    case OP_CONV:
    case OP_CONV_BACKWARD:
        describe_norms(arguments, self);
        break;
    case OP_RESIZE:
    case OP_RESIZE_BACKWARD:
        arguments->resize = (int)self->resize;
        break;
    case OP_GROUP_NORM:
    case OP_GROUP_NORM_BACKWARD:
        arguments->epsilon = self->group_norm.epsilon;
        arguments->groups = self->group_norm.groups;
        break;
    case OP_MULTIPLY:
        arguments->broadcast = self->broadcast;
        break;
    case OP_WEIGHTED_SUM:
        arguments->input_factor = self->factors.input;
        arguments->other_factor = self->factors.other;
        break;
    case OP_SOFTMAX:
    case OP_SOFTMAX_BACKWARD:
        arguments->is_logarithm = self->is_logarithm;
        break;
    case OP_SLICE:
        arguments->first_channel = self->first_channel;
        break;
    case OP_RAMPS:
    case OP_EXPAND:
    case OP_LOOKUP:
    case OP_LOOKUP_BACKWARD:
        arguments->fields = self->fields;
        arguments->k = op_encoded_inputs(self);
        arguments->n = self->output.channels;
        arguments->encoding_stride = (int)parameter_stride(arguments->k);
        break;
    default:
        describe_sequence_op(arguments, self);
        break;
    }
}

op_arguments gpu_arguments_of(const op *self)
{
    const window *window = &self->window;
    const op_epilogue *epilogue = &self->epilogue;
    op_arguments arguments = {
        .batch = self->batch,
        .in = image_of(self->input),
        .out = image_of(self->output),
        .y = {window->kernel.height, window->stride.height, window->dilation.height,
              window->pad_top, window->pad_bottom},
        .x = {window->kernel.width, window->stride.width, window->dilation.width, window->pad_left,
              window->pad_right},
        .stride = (int)parameter_stride(self->output.channels),
        .sample_size = (int)shape_size(op_result_shape(self)),
        .pooled = self->pooled,
        .has_bias = self->has_bias,
        .updates = self->updates,
        .activation = (int)epilogue->activation.kind,
        .activation_parameter = epilogue->activation.parameter,
        .derivative = (int)epilogue->derivative.kind,
        .derivative_parameter = epilogue->derivative.parameter,
        .dropout_layer = epilogue->dropout_layer,
        .dropout_threshold = dropout_threshold(epilogue->dropout),
        .dropout_scale = 1 / (1 - epilogue->dropout),
        .optimizer = (int)self->optimizer.kind,
        .nesterov = self->optimizer.nesterov,
        .momentum = self->optimizer.momentum,
        .weight_decay = self->optimizer.weight_decay,
        .all_decay = self->optimizer.decay_end == 0,
        .decay_end = (int)self->optimizer.decay_end,
        .clip = self->optimizer.clip,
        .beta1 = beta_of(self->optimizer.beta1),
        .beta2 = beta_of(self->optimizer.beta2),
    };
    describe_particulars(&arguments, self);
    if (arguments.dropout_threshold == 0) /* so that layers of one shape share a program */
        arguments.dropout_layer = 0;
    gpu_describe_operands(&arguments, self);
    return arguments;
}
