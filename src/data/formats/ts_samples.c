/* The sequences of a .ts file. A line has each channel's steps in turn, and they are kept so until
 * the longest is known. */
#include "data/formats/ts_file.h"
#include "data/sequences.h"

#include <float.h>
#include <string.h>

typedef struct {
    sample_set *samples;
    string_set *words;
    const ts_header *header;
    bool with_targets;
    int channels, longest;
    float *values;
    double *labels; /* a target, or the number of a word */
    size_t value_count, value_capacity, label_capacity, length_capacity;
} parser;

/* Cuts the text up to the next `separator` off `rest`, which after the last is NULL. */
static char *next_field(char **rest, char separator)
{
    char *field = *rest + strspn(*rest, " \t"), *end = strchr(field, separator);
    *rest = end ? end + 1 : NULL;
    for (end = end ? end : field + strlen(field); end > field && strchr(" \t", end[-1]);)
        end--;
    *end = '\0';
    return field;
}

/* A missing value is NaN. */
static bool parse_value(const char *text, double *value)
{
    *value = NAN;
    return strcmp(text, "?") == 0 || text_same_word(text, "nan") ||
           (text_parse_real(text, value) && fabs(*value) <= FLT_MAX);
}

static xarxa_status refuse_value(const char *text, int channel, size_t step)
{
    if (*text == '(')
        return FAIL(XARXA_ERROR_INPUT,
                    "the values have timestamps, and xarxa reads evenly spaced steps; resample "
                    "them, and save the values alone");
    return FAIL(XARXA_ERROR_INPUT,
                "step %zu of channel %d (both from 1) is '%.40s', which is not a number that a "
                "float can hold; correct it",
                step + 1, channel + 1, text);
}

/* Missing values at the end are padding, and are dropped. */
static xarxa_status read_channel(parser *self, char *text, int channel, size_t *written,
                                 size_t *length)
{
    *length = 0;
    for (*written = 0; text; ++*written) {
        const char *field = next_field(&text, ',');
        double value;
        if (!parse_value(field, &value))
            return refuse_value(field, channel, *written);
        if (isnan(value))
            continue;
        if (*length < *written)
            return FAIL(
                XARXA_ERROR_INPUT,
                "step %zu of channel %d (both from 1) is missing, and only a sequence's end "
                "may be; fill it in, as by interpolation, or remove the line",
                *length + 1, channel + 1);
        TRY(RESERVE(self->values, self->value_capacity, self->value_count + 1));
        self->values[self->value_count++] = (float)value;
        ++*length;
    }
    return XARXA_OK;
}

/* The format's own readers do not tell capitals from small letters. */
static const char *declared_class(const string_set *classes, const char *text)
{
    if (classes->list.count == 0 || string_set_find(classes, text) >= 0)
        return text;
    for (size_t i = 0; i < classes->list.count; i++)
        if (text_same_word(string_list_at(&classes->list, i), text))
            return string_list_at(&classes->list, i);
    return NULL;
}

static xarxa_status read_label(parser *self, const char *text, double *label)
{
    if (self->header->task == TASK_REGRESS)
        return parse_value(text, label)
                   ? XARXA_OK
                   : FAIL(XARXA_ERROR_INPUT,
                          "the target '%.40s' is not a number; correct it, or for classes write "
                          "@classLabel in the place of @targetLabel",
                          text);
    const char *name = declared_class(&self->header->classes, text);
    if (!*text || !name)
        return FAIL(XARXA_ERROR_INPUT,
                    "the label '%.40s' is not among those of @classLabel; correct it, or list it "
                    "there",
                    text);
    int32_t number;
    TRY(string_set_add(self->words, &number, name));
    *label = number;
    return XARXA_OK;
}

static xarxa_status check_channels(parser *self, const char *line)
{
    const bool has_label = self->header->task != TASK_NONE;
    size_t channels = !has_label;
    for (; (line = strchr(line, ':')); line++)
        channels++;
    if (self->channels == 0)
        self->channels = (int)MAX(MIN(channels, SHAPE_MAX_SIZE), 1);
    if (channels == (size_t)self->channels)
        return XARXA_OK;
    return FAIL(XARXA_ERROR_INPUT,
                "there should be %d channel%s%s, with colons between, but the line has %zu "
                "field%s; correct it, or the header",
                self->channels, text_plural(self->channels),
                has_label ? " and a label" : " and, by the header, no label", channels + has_label,
                text_plural(channels + has_label));
}

static xarxa_status read_channels(parser *self, char **line, size_t *first_length)
{
    const ts_header *header = self->header;
    for (int channel = 0; channel < self->channels && *line; channel++) {
        size_t written, length;
        TRY(read_channel(self, next_field(line, ':'), channel, &written, &length));
        *first_length = channel == 0 ? length : *first_length;
        if (header->has_equal_lengths && header->steps > 0 && written != (size_t)header->steps)
            return FAIL(XARXA_ERROR_INPUT,
                        "channel %d has %zu steps, but @seriesLength is %d; correct the line, or "
                        "write @equalLength false",
                        channel + 1, written, header->steps);
        if (length != *first_length)
            return FAIL(XARXA_ERROR_INPUT,
                        "channel %d has %zu steps, and the first has %zu; a step needs a value of "
                        "each, so fill in those that are missing, or cut the longer",
                        channel + 1, length, *first_length);
    }
    if (*first_length == 0 || size_multiply(*first_length, (size_t)self->channels) > SHAPE_MAX_SIZE)
        return FAIL(XARXA_ERROR_INPUT, "a sequence needs from 1 to 2^30 values; remove the line");
    return XARXA_OK;
}

static xarxa_status read_line(parser *self, char *line)
{
    sample_set *samples = self->samples;
    size_t length = 0;
    TRY(check_channels(self, line));
    TRY(read_channels(self, &line, &length));
    TRY(RESERVE(samples->lengths, self->length_capacity, samples->count + 1));
    TRY(RESERVE(self->labels, self->label_capacity, samples->count + 1));
    if (self->with_targets && line)
        TRY(read_label(self, next_field(&line, ':'), &self->labels[samples->count]));
    samples->lengths[samples->count++] = (int32_t)length;
    self->longest = MAX(self->longest, (int)length);
    return XARXA_OK;
}

static xarxa_status lay_out_inputs(const parser *self)
{
    sample_set *samples = self->samples;
    samples->shape = shape_sequence(self->longest, self->channels);
    samples->type = TYPE_F32;
    const size_t size = shape_size(samples->shape), channels = (size_t)self->channels;
    const size_t bytes = size_multiply(samples->count, size * sizeof(float));
    TRY(memory_check(bytes, "cut the longest",
                     "%s: with room for the %d steps of the longest, the sequences",
                     samples->origin, self->longest));
    float *inputs = samples->inputs = memory_allocate_aligned(samples->count, size * sizeof(float));
    if (!inputs)
        return XARXA_ERROR_MEMORY;
    const float *from = self->values;
    for (size_t row = 0; row < samples->count; row++)
        for (size_t channel = 0; channel < channels; channel++)
            for (size_t step = 0; step < (size_t)samples->lengths[row]; step++)
                inputs[row * size + step * channels + channel] = *from++;
    return sequences_settle_lengths(samples);
}

static xarxa_status lay_out_targets(parser *self)
{
    sample_set *samples = self->samples;
    if (!(samples->targets = memory_allocate(samples->count, sizeof(float))))
        return XARXA_ERROR_MEMORY;
    samples->task = self->header->task;
    for (size_t row = 0; row < samples->count; row++)
        if (samples->task == TASK_CLASSIFY)
            ((int32_t *)samples->targets)[row] = (int32_t)self->labels[row];
        else
            ((float *)samples->targets)[row] = (float)self->labels[row];
    if (samples->task == TASK_CLASSIFY)
        return XARXA_OK;
    samples->outputs = 1;
    samples->has_float_targets = true;
    samples->exact_targets = self->labels;
    self->labels = NULL;
    return XARXA_OK;
}

static xarxa_status read_all(parser *self, ts_lines *lines)
{
    for (char *line; (line = ts_next_line(lines));) {
        const xarxa_status status = read_line(self, line);
        if (status != XARXA_OK)
            error_prefix("%s:%zu", lines->path, lines->number);
        TRY(status);
    }
    if (!self->values)
        return FAIL(XARXA_ERROR_INPUT, "%s: there are no sequences after '@data'", lines->path);
    TRY(lay_out_inputs(self));
    return self->with_targets ? lay_out_targets(self) : XARXA_OK;
}

xarxa_status ts_read_samples(sample_set *samples, string_set *words, const ts_header *header,
                             ts_lines *lines, bool with_targets)
{
    parser state = {samples, words, header, with_targets && header->task != TASK_NONE,
                    .channels = header->channels};
    const xarxa_status status = read_all(&state, lines);
    free(state.values);
    free(state.labels);
    return status;
}
