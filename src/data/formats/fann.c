/* FANN's training files: the numbers of samples, inputs and outputs, and then each sample's inputs
 * and outputs, with blanks between. */
#include "data/files/encoding.h"
#include "data/offsets.h"
#include "data/table/cells.h"

#include <string.h>

#define BLANKS " \t\r\n"

/* Moves past the next line that is not blank. */
static size_t count_words(const char **text)
{
    size_t count = 0;
    for (*text += strspn(*text, BLANKS); **text && !strchr("\r\n", **text); count++) {
        *text += strcspn(*text, BLANKS);
        *text += strspn(*text, " \t");
    }
    return count;
}

static bool parse_header(const char **text, size_t sizes[3])
{
    for (int i = 0; i < 3; i++) {
        *text += strspn(*text, i == 0 ? BLANKS : " \t");
        if (**text < '0' || **text > '9')
            return false;
        char *end;
        sizes[i] = strtoull(*text, &end, 10);
        *text = end;
    }
    *text += strspn(*text, " \t");
    return (**text == '\r' || **text == '\n') && sizes[1] > 0 && sizes[2] > 0;
}

/* A table of three columns starts alike, but goes on with three numbers on every line. */
static bool recognizes(const read_request *request)
{
    const char *text = (const char *)request->head->bytes;
    text += text_mark_length(text);
    size_t sizes[3];
    if (request->options->target || !parse_header(&text, sizes))
        return false;
    const size_t second = count_words(&text), third = count_words(&text);
    if (second == 3 && (third == 3 || third == 0))
        return third == 3 && sizes[1] + sizes[2] == (sizes[1] == 3 ? 6 : 3) &&
               request->purpose != DATA_FOR_PREDICTION;
    return second > 0;
}

static xarxa_status read_values(sample_set *samples, double *exact, char *text)
{
    const size_t inputs = shape_size(samples->shape), size = inputs + (size_t)samples->outputs;
    size_t line = 1;
    for (size_t i = 0;; i++) {
        for (; *text && strchr(BLANKS, *text); text++)
            line += *text == '\n';
        if (!*text && i == samples->count * size)
            return XARXA_OK;
        if (!*text || i == samples->count * size)
            return FAIL(XARXA_ERROR_INPUT,
                        "%s:%zu: the first line announces %zu samples, but %s; correct that line",
                        samples->origin, line, samples->count,
                        *text ? "more follow" : "the file is truncated here");
        char *end = text + strcspn(text, BLANKS), after = *end;
        double value;
        *end = '\0';
        if (!cell_number(text, '.', &value))
            return FAIL(XARXA_ERROR_INPUT, "%s:%zu: '%.60s' is not a number; correct it",
                        samples->origin, line, text);
        *(text = end) = after;
        exact[i] = value;
        if (i % size < inputs)
            ((float *)samples->inputs)[i / size * inputs + i % size] = (float)value;
        else
            ((float *)samples->targets)[i / size * (size - inputs) + i % size - inputs] =
                (float)value;
    }
}

/* FANN writes a class as an output of 1 among those of 0 or of -1. */
static bool holds_classes(const sample_set *samples)
{
    const float *value = samples->targets;
    float off = 1;
    for (size_t i = 0; i < samples->count; i++) {
        int hot = 0;
        for (int j = 0; j < samples->outputs; j++, value++) {
            off = off == 1 && (*value == 0 || *value == -1) ? *value : off;
            hot += *value == 1;
            if (*value != 1 && *value != off)
                return false;
        }
        if (samples->outputs > 1 && hot != 1)
            return false;
    }
    return true;
}

static xarxa_status settle(sample_set *samples, const double *exact, const read_request *request)
{
    const size_t inputs = shape_size(samples->shape), outputs = (size_t)samples->outputs;
    double_matrix matrix = {exact, samples->count, inputs, inputs + outputs};
    TRY(offsets_apply(samples, OFFSETS_OF_INPUTS, matrix, request));
    if (request_reconstructs(request))
        return XARXA_OK;
    if (request->task != TASK_REGRESS && holds_classes(samples)) {
        float *targets = samples->targets;
        for (size_t i = 0; i < samples->count * outputs; i++)
            targets[i] = MAX(targets[i], 0);
        return sample_set_change_task(samples, TASK_CLASSIFY);
    }
    matrix.values += inputs;
    matrix.columns = outputs;
    return request->task == TASK_CLASSIFY
               ? XARXA_OK
               : offsets_apply(samples, OFFSETS_OF_TARGETS, matrix, request);
}

static xarxa_status parse(sample_set *samples, file_contents *file, const read_request *request)
{
    const char *text = (const char *)file->bytes;
    size_t sizes[3] = {0};
    if (!parse_header(&text, sizes) || MAX(sizes[1], sizes[2]) > SHAPE_MAX_SIZE ||
        size_multiply(sizes[0], sizes[1] + sizes[2]) > file->size)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s:1: the file is truncated, or this line is wrong: it announces more numbers "
                    "than the file has bytes",
                    request->path);
    *samples = (sample_set){.count = sizes[0],
                            .shape = shape_flat((int)sizes[1]),
                            .type = TYPE_F32,
                            .inputs = memory_allocate_aligned(sizes[0], sizes[1] * sizeof(float)),
                            .task = TASK_REGRESS,
                            .outputs = (int)sizes[2],
                            .targets = memory_allocate(sizes[0], sizes[2] * sizeof(float))};
    if (!samples->inputs || !samples->targets)
        return XARXA_ERROR_MEMORY;
    TRY(text_copy(&samples->origin, request->path));
    double *exact;
    TRY(ALLOCATE(exact, sizes[0] * (sizes[1] + sizes[2])));
    xarxa_status status = read_values(samples, exact, (char *)text);
    if (status == XARXA_OK)
        status = settle(samples, exact, request);
    free(exact);
    return status;
}

static xarxa_status read_fann(xarxa_data *data, const read_request *request)
{
    file_contents file;
    xarxa_status status = text_file_read(&file, request->path);
    if (status == XARXA_OK)
        status = parse(&data->samples, &file, request);
    free(file.bytes);
    return status;
}

const data_reader fann_reader = {"fann", recognizes, read_fann};
