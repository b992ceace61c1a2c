/* The end of a complete graph: what engine/outputs.c makes of a network's result, and what the
 * command then concludes. */
#include "data/offsets.h"
#include "data/quantiles.h"
#include "onnx/export.h"

#include <math.h>

static void write_error(writer *writer, const onnx_surroundings *around, const char *result,
                        const char *scaled)
{
    result =
        node_flatten(writer, around->loss == LOSS_BCE ? node_logistic(writer, result) : result);
    const char *difference = NODE(writer, "Sub", result, node_flatten(writer, scaled));
    const char *error = node_mean(writer, NODE(writer, "Mul", difference, difference), 1, true);
    error = writer_output(writer, port_of_shape("output", TYPE(FLOAT), shape_flat(1)), error);
    if (isnan(around->threshold))
        return;
    error = node_cast(writer, NODE(writer, "Squeeze", error, writer_list(writer, SIZES(1))),
                      TYPE(DOUBLE));
    writer_output(writer, (port){"anomaly", .type = TYPE(BOOL)},
                  NODE(writer, "Greater", error, writer_doubles(writer, &around->threshold, 1)));
}

static const char *restore_units(writer *writer, const scaling *targets, const char *values)
{
    const size_t count = (size_t)targets->count;
    values = node_cast(writer, values, TYPE(DOUBLE));
    values = NODE(writer, "Mul", values, writer_doubles(writer, targets->deviation, count));
    return NODE(writer, "Add", values, writer_doubles(writer, targets->mean, count));
}

static const char *reshape_to(writer *writer, const char *values, shape sample)
{
    int64_t sizes[4] = {-1};
    return node_reshape(writer, values, sizes, 1 + (size_t)shape_axes(sample, sizes + 1));
}

static const char *sort_quantiles(writer *writer, const char *values, shape sample, int count)
{
    values = node_reshape(writer, values, SIZES(-1, count, sample.channels / count));
    values = ALONG(writer, "TopK", 1, values, writer_list(writer, SIZES(count)));
    writer_integer(writer, "largest", 0);
    writer_integer(writer, "sorted", 1);
    writer_second_output(writer);
    return reshape_to(writer, values, sample);
}

/* Gives the values' `type`: large targets keep the digits that vary only as doubles. */
static const char *write_quantities(writer *writer, const onnx_surroundings *around,
                                    const char *values, shape sample, int *type)
{
    if (around->targets->count > 0) {
        values = restore_units(writer, around->targets, values);
        *type = offsets_are_recorded(around->schema, OFFSETS_OF_TARGETS) ? TYPE(DOUBLE) : *type;
        values = *type == TYPE(DOUBLE) ? values : node_cast(writer, values, *type);
    }
    const int quantiles = around->loss == LOSS_PINBALL ? quantiles_of(around->schema).count : 0;
    return quantiles > 1 && sample.channels % quantiles == 0
               ? sort_quantiles(writer, values, sample, quantiles)
               : values;
}

/* Where the command would refuse a sample, a graph can only answer NaN. */
static const char *withhold(writer *writer, const char *is_refused, const char *values,
                            shape sample, int type)
{
    is_refused = reshape_to(writer, is_refused, (shape){1, 1, 1, sample.kind});
    return NODE(writer, "Where", is_refused, node_cast(writer, writer_scalar(writer, NAN), type),
                values);
}

/* A lone output is the probability of the second of two classes. A tie goes to the first. */
static const char *choose_class(writer *writer, const char *values, shape sample)
{
    const int64_t axis = feature_axis(sample);
    if (sample.channels == 1) {
        values = NODE(writer, "Squeeze", values, writer_list(writer, &axis, 1));
        return node_cast(writer, NODE(writer, "Greater", values, writer_scalar(writer, 0.5f)),
                         TYPE(INT64));
    }
    const char *number = ALONG(writer, "ArgMax", axis, values);
    writer_integer(writer, "keepdims", 0);
    return number;
}

static const char *name_class(writer *writer, const char *number, const json_t *names, size_t count)
{
    const char **texts = (const char **)writer_room(writer, count, sizeof(char *));
    int64_t *numbers = writer_room(writer, count, sizeof *numbers);
    char(*digits)[sizeof "18446744073709551615"] = writer_room(writer, count, sizeof *digits);
    if (!texts || !numbers || !digits)
        return "";
    for (size_t i = 0; i < count; i++) {
        const char *name = json_string_value(json_array_get(names, i));
        snprintf(digits[i], sizeof *digits, "%zu", i);
        texts[i] = name ? name : digits[i];
        numbers[i] = (int64_t)i;
    }
    const char *name = NODE(writer, "LabelEncoder", number);
    writer_use_ml(writer);
    writer_integers(writer, "keys_int64s", count, numbers);
    writer_texts(writer, "values_strings", count, texts);
    writer_text(writer, "default_string", "");
    return name;
}

/* Pixels get numbers, as in a mask. */
static void write_class(writer *writer, const data_schema *schema, const char *values, shape sample)
{
    const char *number = choose_class(writer, values, sample);
    if (sample.kind == SHAPE_IMAGE)
        writer_output(writer,
                      (port){"class", TYPE(INT64), 2, .sizes = {sample.height, sample.width}},
                      number);
    else
        writer_output(
            writer,
            (port){"class", TYPE(STRING), sample.kind == SHAPE_SEQUENCE, .sizes = {sample.width}},
            name_class(writer, number, schema->names, (size_t)MAX(sample.channels, 2)));
}

void write_answers(writer *writer, const onnx_surroundings *around, const char *result,
                   shape sample, graph_start start)
{
    const data_schema *schema = around->schema;
    writer_enter(writer, "the answer");
    if (schema->task == TASK_RECONSTRUCT) {
        write_error(writer, around, result, start.scaled);
        return;
    }
    /* Unless each pixel has a class, a picture is one result. */
    const bool is_flattened = sample.kind == SHAPE_IMAGE && !schema->has_pixels;
    const shape results = is_flattened ? shape_flat((int)shape_size(sample)) : sample;
    const char *values = is_flattened ? node_flatten(writer, result) : result;
    int type = TYPE(FLOAT);
    if (around->loss == LOSS_CE)
        values = ALONG(writer, "Softmax", feature_axis(results), values);
    else if (around->loss == LOSS_BCE)
        values = node_logistic(writer, values);
    else if (!schema->has_pixels)
        values = write_quantities(writer, around, values, results, &type);
    if (start.lacks_known)
        values = withhold(writer, start.lacks_known, values, results, type);
    if (schema->task == TASK_CLASSIFY) {
        values = writer_output(writer, port_of_shape("output", type, results), values);
        write_class(writer, schema,
                    type == TYPE(FLOAT) ? values : node_cast(writer, values, TYPE(FLOAT)), results);
    } else {
        writer_output(writer, port_of_shape("output", type, sample),
                      is_flattened ? reshape_to(writer, values, sample) : values);
    }
}
