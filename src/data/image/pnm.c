/* Netpbm's formats: PBM, PGM and PPM as text (P1 to P3) or binary (P4 to P6), and PAM (P7). */
#include "data/image/codec.h"

#include <string.h>

typedef struct {
    int format;
    size_t depth; /* the channels that are stored */
    size_t white; /* the greatest value */
} pnm_state;

static bool is_blank(int byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

/* The next byte that is neither blank nor in a comment. */
static int next_mark(FILE *file)
{
    for (bool in_comment = false;;) {
        const int byte = getc_unlocked(file);
        in_comment = byte == '#' || (in_comment && byte != '\n' && byte != '\r');
        if (byte == EOF || (!in_comment && !is_blank(byte)))
            return byte;
    }
}

/* Takes the one blank after the number too. SIZE_MAX if there is no number. */
static size_t next_number(FILE *file)
{
    int byte = next_mark(file);
    size_t value = byte >= '0' && byte <= '9' ? 0 : SIZE_MAX;
    for (; byte >= '0' && byte <= '9'; byte = getc_unlocked(file))
        value = size_add(size_multiply(value, 10), (size_t)(byte - '0'));
    for (const bool in_comment = byte == '#'; in_comment && byte != EOF && byte != '\n';)
        byte = getc_unlocked(file);
    return byte == EOF || is_blank(byte) ? value : SIZE_MAX;
}

static bool read_pam_header(image_reader *self, pnm_state *state)
{
    const struct {
        const char *key;
        size_t *value;
    } keys[] = {{"WIDTH", &self->width},
                {"HEIGHT", &self->height},
                {"DEPTH", &state->depth},
                {"MAXVAL", &state->white}};
    for (char line[256]; fgets(line, sizeof line, self->file);) {
        if (strncmp(line, "ENDHDR", strlen("ENDHDR")) == 0)
            return true;
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            if (strncmp(line, keys[i].key, strlen(keys[i].key)) == 0)
                *keys[i].value = strtoul(line + strlen(keys[i].key), NULL, 10);
    }
    return false;
}

static bool read_header(image_reader *self, pnm_state *state)
{
    (void)getc(self->file);
    state->format = getc(self->file) - '0';
    if (state->format == 7)
        return read_pam_header(self, state);
    self->width = next_number(self->file);
    self->height = next_number(self->file);
    state->depth = state->format % 3 == 0 ? 3 : 1;
    state->white = state->format % 3 == 1 ? 1 : next_number(self->file);
    return self->width != SIZE_MAX && self->height != SIZE_MAX;
}

static xarxa_status open_pnm(image_reader *self)
{
    pnm_state *state = self->state;
    if (!read_header(self, state) || state->depth < 1 || state->depth > 4 || state->white < 1 ||
        state->white > UINT16_MAX)
        return image_refuse(self, feof(self->file) ? NULL : "its header is wrong");
    TRY(image_check_size(self));
    self->channels = (int)state->depth - (state->depth % 2 == 0 && !self->options.keep_alpha);
    self->is_deep = self->options.keep_depth && state->white > UINT8_MAX;
    return image_check_length(self, self->width * self->height * state->depth /
                                        (state->format == 4 ? 8 : 1));
}

/* SIZE_MAX if there is none. In PBM a 1 is black. */
static size_t next_value(const pnm_state *state, FILE *file, size_t x, int *bits)
{
    if (state->format == 1) {
        const int mark = next_mark(file);
        return mark == '0' || mark == '1' ? mark == '0' : SIZE_MAX;
    }
    if (state->format <= 3)
        return next_number(file);
    if (state->format == 4) {
        *bits = x % 8 == 0 ? getc_unlocked(file) : *bits;
        return *bits == EOF ? SIZE_MAX : !(*bits & 0x80 >> x % 8);
    }
    const int high = state->white > UINT8_MAX ? getc_unlocked(file) : 0, low = getc_unlocked(file);
    return low == EOF ? SIZE_MAX : (size_t)high << 8 | (size_t)low;
}

static bool read_row(const image_reader *self, uint8_t *row)
{
    const pnm_state *state = self->state;
    if (state->format > 4 && state->white == UINT8_MAX && state->depth == (size_t)self->channels)
        return fread(row, state->depth, self->width, self->file) == self->width;
    const bool keeps_numbers = self->options.keep_indices && state->format % 3 == 2;
    const size_t white = keeps_numbers ? state->white : self->is_deep ? UINT16_MAX : UINT8_MAX;
    int bits = 0;
    for (size_t x = 0; x < self->width; x++)
        for (size_t channel = 0; channel < state->depth; channel++) {
            const size_t value = next_value(state, self->file, x, &bits);
            if (value > state->white)
                return false;
            if (channel < (size_t)self->channels)
                image_set_value(self, row, x * (size_t)self->channels + channel,
                                (unsigned)((value * white + state->white / 2) / state->white));
        }
    return true;
}

static xarxa_status read_pnm(image_reader *self, uint8_t *rows, size_t stride, size_t count)
{
    for (size_t y = 0; y < count; y++)
        if (!read_row(self, rows + y * stride))
            return image_refuse(self, feof(self->file) ? NULL : "a value is out of range");
    return XARXA_OK;
}

const image_codec pnm_codec = {
    .name = "PNM", .state_size = sizeof(pnm_state), .open = open_pnm, .read = read_pnm};
