/* A whole graph: its inputs, their scaling, the layers, and its outputs. */
#include "onnx/export.h"

/* The same two floats for each channel that a device scales by, so that it rounds alike. */
static xarxa_status write_input(writer *writer, const onnx_content *content, const char **output)
{
    const shape input = content->network->input;
    const int type = content->network->tokens > 0 ? TYPE(INT64) : TYPE(FLOAT);
    *output = writer_input(writer, port_of_shape("input", type, input));
    if (content->inputs.count == 0)
        return writer->status;
    int64_t sizes[4] = {1};
    const int rank = 1 + shape_axes((shape){input.channels, 1, 1, input.kind}, sizes + 1);
    float *rows;
    TRY(scaling_rows(&content->inputs, input.channels, NULL, &rows));
    writer_enter(writer, "input");
    *output = NODE(writer, "Mul", *output, writer_reals(writer, rows, rank, sizes));
    *output = NODE(writer, "Add", *output,
                   writer_reals(writer, rows + parameter_stride(input.channels), rank, sizes));
    free(rows);
    return writer->status;
}

/* A column's size may be thousands of times its range, so the product is not rounded before the
 * shift cancels most of it. */
static const char *scale_rows(writer *writer, const onnx_content *content, const char *values,
                              const double *offsets)
{
    const shape input = content->network->input;
    const int64_t size = (int64_t)shape_size(input);
    const size_t run = input.kind == SHAPE_IMAGE ? shape_pixels(input) : 1;
    float *scales = writer_room(writer, 2 * (size_t)size, sizeof *scales);
    if (!scales)
        return "";
    float *shifts = scales + size;
    for (size_t i = 0; i < (size_t)size; i++) {
        const size_t channel = i / run % (size_t)input.channels;
        scales[i] = scaling_scale(&content->inputs, channel);
        shifts[i] = scaling_shift(&content->inputs, channel, offsets ? offsets[i] : 0);
    }
    values = node_cast(writer, values, TYPE(DOUBLE));
    values = NODE(writer, "Mul", values,
                  node_cast(writer, writer_reals(writer, scales, 1, &size), TYPE(DOUBLE)));
    return NODE(writer, "Add", values,
                node_cast(writer, writer_reals(writer, shifts, 1, &size), TYPE(DOUBLE)));
}

static xarxa_status write_table_input(writer *writer, const onnx_content *content,
                                      const row_encoding *rows, graph_start *start)
{
    const char **output = &start->scaled;
    double *offsets;
    TRY(row_encoding_offsets(rows, &offsets));
    *output = write_rows(writer, rows, &start->lacks_known);
    writer_enter(writer, "input");
    *output = scale_rows(writer, content, *output, offsets);
    free(offsets);
    *output = node_cast(writer, *output, content->network->tokens > 0 ? TYPE(INT64) : TYPE(FLOAT));
    int64_t sizes[4] = {0};
    const int rank = 1 + shape_axes(content->network->input, sizes + 1);
    if (rank > 2)
        *output = node_reshape(writer, *output, sizes, (size_t)rank);
    return writer->status;
}

/* `outputs` has the input's name before it, and room for two names a layer. */
static xarxa_status write_layers(writer *writer, const onnx_content *content, int last,
                                 const char **outputs)
{
    const network *network = content->network;
    if (network_mirror(network) >= 0)
        outputs[NETWORK_INPUT] = write_mirrored_batch(writer, outputs[NETWORK_INPUT]);
    for (int i = 0; i <= last; i++) {
        const layer *each = &network->layers[i];
        const export_step step = {writer,
                                  each,
                                  content->values,
                                  outputs[each->sources[0]],
                                  each->kind->joins ? outputs[each->sources[1]] : NULL,
                                  outputs + network->count,
                                  i};
        TRY(write_layer(&step, &outputs[i]));
    }
    return XARXA_OK;
}

static xarxa_status write_graph(writer *writer, const onnx_content *content,
                                const onnx_surroundings *around)
{
    const network *network = content->network;
    const char **names =
        (const char **)writer_room(writer, 2 * (size_t)network->count + 1, sizeof(char *));
    if (!names)
        return XARXA_ERROR_MEMORY;
    const char **outputs = names - NETWORK_INPUT;
    graph_start start = {0};
    TRY(around && around->rows.count > 0 ? write_table_input(writer, content, &around->rows, &start)
                                         : write_input(writer, content, &start.scaled));
    outputs[NETWORK_INPUT] = start.scaled;
    const int last = around ? around->result : network->count - 1;
    TRY(write_layers(writer, content, last, outputs));
    const shape result = network_shape(network, last);
    if (around)
        write_answers(writer, around, outputs[last], result, start);
    else
        writer_output(writer, port_of_shape("output", TYPE(FLOAT), result), outputs[last]);
    return writer->status;
}

xarxa_status onnx_export(const onnx_content *content, const onnx_surroundings *around,
                         const char *path, element_type format)
{
    writer state;
    writer_start(&state, format);
    xarxa_status status = write_graph(&state, content, around);
    if (status == XARXA_OK)
        status = writer_finish(&state, content->metadata, path);
    writer_free(&state);
    return status;
}
