/* The layers on sequences, as the operators of opset 17. A sequence is N,T,F there too. */
#include "onnx/export.h"

#include <math.h>
#include <string.h>

const char *write_embedding(const export_step *self)
{
    return ALONG(self->writer, "Gather", 0, export_matrix(self), self->input);
}

const char *write_positions(const export_step *self)
{
    writer *writer = self->writer;
    const char *rows = export_tensor(self, 0);
    const int64_t steps = self->layer->input.width;
    if (steps < self->layer->parameters[0].dimensions[0]) {
        const char *starts = writer_list(writer, SIZES(0));
        rows = NODE(writer, "Slice", rows, starts, writer_list(writer, SIZES(steps)));
    }
    return NODE(writer, "Add", self->input, rows);
}

const char *write_classtoken(const export_step *self)
{
    writer *writer = self->writer;
    const char *token = export_tensor(self, 0), *batch = NODE(writer, "Shape", self->input);
    writer_integer(writer, "start", 0);
    writer_integer(writer, "end", 1);
    const char *sizes = ALONG(writer, "Concat", 0, batch,
                              writer_list(writer, SIZES(1, self->layer->input.channels)));
    return ALONG(writer, "Concat", 1, NODE(writer, "Expand", token, sizes), self->input);
}

const char *write_sequence(const export_step *self)
{
    const shape steps = self->layer->output;
    if (!shape_order_matters(self->layer->input))
        return node_reshape(self->writer, self->input, SIZES(0, steps.width, steps.channels));
    return node_transpose(
        self->writer,
        node_reshape(self->writer, self->input, SIZES(0, steps.channels, steps.width)),
        SIZES(0, 2, 1));
}

const char *write_transpose(const export_step *self)
{
    return node_transpose(self->writer, self->input, SIZES(0, 2, 1));
}

const char *write_slice(const export_step *self)
{
    const layer *slice = self->layer;
    return node_slice(self->writer, self->input, feature_axis(slice->input), slice->first_feature,
                      slice->first_feature + slice->output.channels);
}

const char *write_pick(const export_step *self)
{
    return ALONG(self->writer, "Gather", 1, self->input,
                 writer_index(self->writer, self->layer->pick == PICK_FIRST ? 0 : -1));
}

const char *write_step_linear(const export_step *self)
{
    const char *matrix = node_transpose(self->writer, export_matrix(self), SIZES(1, 0));
    const char *bias = export_tensor(self, !self->layer->is_tied);
    const char *product = NODE(self->writer, "MatMul", self->input, matrix);
    return bias ? NODE(self->writer, "Add", product, bias) : product;
}

static const char *normalize_last_axis(const export_step *self, const char *input)
{
    writer *writer = self->writer;
    const row_norm_setting norm = self->layer->row_norm;
    const char *scale = export_tensor(self, 0), *shift = export_tensor(self, 1);
    if (norm.centers) {
        const char *output = ALONG(writer, "LayerNormalization", -1, input, scale, shift);
        writer_real(writer, "epsilon", norm.epsilon);
        return output;
    }
    const char *square = node_mean(writer, NODE(writer, "Mul", input, input), -1, true);
    const char *root =
        NODE(writer, "Sqrt", NODE(writer, "Add", square, writer_scalar(writer, norm.epsilon)));
    return NODE(writer, "Mul", NODE(writer, "Div", input, root), scale);
}

const char *write_row_norm(const export_step *self)
{
    if (self->layer->input.kind != SHAPE_IMAGE)
        return normalize_last_axis(self, self->input);
    const char *pixels = node_transpose(self->writer, self->input, SIZES(0, 2, 3, 1));
    return node_transpose(self->writer, normalize_last_axis(self, pixels), SIZES(0, 3, 1, 2));
}

/* The mask is made in the graph, so that the file does not grow with the square of the length. */
static const char *hide_later_keys(writer *writer, const char *scores, int64_t steps)
{
    const char *hidden = writer_scalar(writer, -INFINITY);
    const char *square = NODE(writer, "Expand", hidden, writer_list(writer, SIZES(steps, steps)));
    const char *mask = NODE(writer, "Trilu", square, writer_index(writer, 1));
    writer_integer(writer, "upper", 1);
    return NODE(writer, "Add", scores, mask);
}

const char *write_attention(const export_step *self)
{
    writer *writer = self->writer;
    const attention_setting *setting = &self->layer->attention;
    const int64_t steps = self->layer->output.width, width = self->layer->output.channels;
    const int64_t size = width / setting->heads;
    const char *split = node_transpose(
        writer, node_reshape(writer, self->input, SIZES(0, steps, 3, setting->heads, size)),
        SIZES(2, 0, 3, 1, 4));
    const char *parts[3];
    for (int i = 0; i < 3; i++)
        parts[i] = ALONG(writer, "Gather", 0, split, writer_index(writer, i));
    const char *scores =
        NODE(writer, "MatMul", parts[0], node_transpose(writer, parts[1], SIZES(0, 1, 3, 2)));
    scores = NODE(writer, "Mul", scores, writer_scalar(writer, 1 / sqrtf((float)size)));
    const char *shares = ALONG(writer, "Softmax", -1,
                               setting->causal ? hide_later_keys(writer, scores, steps) : scores);
    const char *means =
        node_transpose(writer, NODE(writer, "MatMul", shares, parts[2]), SIZES(0, 2, 1, 3));
    return node_reshape(writer, means, SIZES(0, steps, width));
}

/* Stacks `count` tensors of each direction, every other one from `first` on, with the gates in
 * ONNX's order. */
static const char *stack_gates(const export_step *self, int first, int count)
{
    static const int orders[][4] = {[CELL_LSTM] = {0, 3, 1, 2}, [CELL_GRU] = {1, 0, 2}};
    const layer *owner = self->layer;
    const parameter *like = &owner->parameters[first];
    const int directions = owner->recurrent.directions, gates = cell_gates(owner->recurrent.cell);
    const size_t size = parameter_size(like), gate_size = size / (size_t)gates;
    float *dense = writer_room(self->writer, size, sizeof *dense);
    float *stacked =
        writer_room(self->writer, (size_t)(directions * count) * size, sizeof *stacked);
    for (int i = 0; dense && stacked && i < directions * count; i++) {
        const int index = i / count * (owner->parameter_count / directions) + first + i % count * 2;
        parameter_export(&owner->parameters[index], dense, self->values);
        for (int gate = 0; gate < gates; gate++)
            memcpy(stacked + (size_t)(i * gates + gate) * gate_size,
                   dense + (size_t)orders[owner->recurrent.cell][gate] * gate_size,
                   gate_size * sizeof *dense);
    }
    const parameter whole = {
        .columns = like->columns,
        .channels = like->channels,
        .taps = directions * count,
        .rank = like->rank + 1,
        .dimensions = {directions, (int64_t)count * like->columns, like->channels}};
    return writer_weights(self->writer, &whole, stacked);
}

/* The steps come first in the operator, since runtimes lack its other layout. */
const char *write_recurrent(const export_step *self)
{
    writer *writer = self->writer;
    const layer *owner = self->layer;
    const bool is_lstm = owner->recurrent.cell == CELL_LSTM;
    const char *input = node_transpose(writer, self->input, SIZES(1, 0, 2));
    const char *of_input = stack_gates(self, 0, 1), *of_hidden = stack_gates(self, 2, 1);
    const char *states =
        NODE(writer, is_lstm ? "LSTM" : "GRU", input, of_input, of_hidden, stack_gates(self, 1, 2));
    writer_integer(writer, "hidden_size", owner->output.channels / owner->recurrent.directions);
    writer_text(writer, "direction",
                owner->recurrent.directions == 2 ? "bidirectional" : "forward");
    if (!is_lstm)
        writer_integer(writer, "linear_before_reset", 1);
    return node_reshape(writer, node_transpose(writer, states, SIZES(2, 0, 1, 3)),
                        SIZES(0, owner->output.width, owner->output.channels));
}
