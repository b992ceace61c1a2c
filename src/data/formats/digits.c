/* UCI's digit bitmaps: perhaps a header, then for each digit 32 lines of 0 and 1, and its label. */
#include "data/reader.h"

#include <string.h>

enum { SIDE = 32, PIXELS = SIDE * SIDE, CLASSES = 10, HEADER_LINES = 32 };

typedef struct {
    const char *text; /* without the blanks around it */
    size_t length, number;
    const char *rest;
} line_reader;

/* Moves to the next line that is not blank. */
static bool next_line(line_reader *line)
{
    const char *text = line->rest;
    if (line->number == 0) {
        text += text_mark_length(text);
        line->number = 1;
    }
    for (; *text && strchr(" \t\r\n\x1A", *text); text++)
        line->number += *text == '\n';
    line->text = text;
    line->length = strcspn(text, "\r\n");
    line->rest = text + line->length;
    while (line->length > 0 && strchr(" \t", text[line->length - 1]))
        line->length--;
    return line->length > 0;
}

static bool is_row(const line_reader *line)
{
    return line->length == SIDE && strspn(line->text, "01") == SIDE;
}

/* Moves to the first row of pixels. `*announced` is the header's count of digits, if it has one. */
static bool skip_header(line_reader *line, size_t *announced)
{
    while (next_line(line) && line->number <= HEADER_LINES) {
        if (line->length == SIDE && strspn(line->text, "01") >= SIDE / 2)
            return true;
        if (strncmp(line->text, "ntot =", strlen("ntot =")) == 0)
            *announced = strtoul(line->text + strlen("ntot ="), NULL, 10);
    }
    return false;
}

static bool recognizes(const read_request *request)
{
    line_reader line = {.rest = (const char *)request->head->bytes};
    size_t announced;
    return skip_header(&line, &announced) && next_line(&line) && is_row(&line);
}

/* Starts on the digit's first row, and ends on its last. */
static xarxa_status read_bitmap(uint8_t *pixels, line_reader *line, const char *path)
{
    for (int y = 0; y < SIDE; y++) {
        if (y > 0 && !next_line(line))
            return FAIL(XARXA_ERROR_INPUT,
                        "%s:%zu: the file is truncated inside a digit; fetch it again", path,
                        line->number);
        if (!is_row(line))
            return FAIL(XARXA_ERROR_INPUT,
                        "%s:%zu: a digit's row should be 32 of 0 and 1, but this line is '%.*s'",
                        path, line->number, (int)MIN(line->length, 40), line->text);
        for (int x = 0; x < SIDE; x++)
            *pixels++ = line->text[x] == '1';
    }
    return XARXA_OK;
}

static xarxa_status parse(xarxa_data *data, const file_contents *contents,
                          const read_request *request)
{
    sample_set *samples = &data->samples;
    const size_t most = contents->size / PIXELS + 1;
    *samples = (sample_set){.shape = {1, SIDE, SIDE, SHAPE_IMAGE},
                            .type = TYPE_U8,
                            .task = TASK_CLASSIFY,
                            .outputs = CLASSES};
    uint8_t *pixels = samples->inputs = memory_allocate_aligned(most, PIXELS);
    int32_t *labels = samples->targets = memory_allocate(most, sizeof *labels);
    if (!pixels || !labels)
        return XARXA_ERROR_MEMORY;
    line_reader line = {.rest = (const char *)contents->bytes};
    size_t announced = 0;
    for (bool more = skip_header(&line, &announced); more; samples->count++) {
        TRY(read_bitmap(pixels + samples->count * PIXELS, &line, request->path));
        more = next_line(&line);
        if (line.length == 1 && line.text[0] >= '0' && line.text[0] <= '9') {
            labels[samples->count] = line.text[0] - '0';
            more = next_line(&line);
        } else if (request_reads_targets(request)) {
            return FAIL(XARXA_ERROR_INPUT,
                        "%s:%zu: a label from 0 to 9 should follow a digit's 32 rows, not '%.*s'",
                        request->path, line.number, (int)MIN(line.length, 40), line.text);
        }
    }
    if (announced > 0 && announced != samples->count)
        TRY(text_append(&data->notes, "%s: the header announces %zu digits, but there are %zu\n",
                        request->path, announced, samples->count));
    return text_copy(&samples->origin, request->path);
}

static xarxa_status read_digits(xarxa_data *data, const read_request *request)
{
    file_contents contents;
    TRY(source_read_file(&contents, request->path));
    const xarxa_status status = parse(data, &contents, request);
    free(contents.bytes);
    return status;
}

const data_reader digits_reader = {"uci-digits", recognizes, read_digits};
