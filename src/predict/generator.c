/* Writes text: feeds a stream the prompt, and then each character that is drawn from its logits. */
#include "predict/generator.h"

#include "base/traps.h"
#include "data/text/alphabet.h"
#include "model/model.h"
#include "predict/sampling.h"

#include <math.h>
#include <string.h>

/* Products gain little from more rows than this, and each step has its logits kept. */
enum { GREATEST_CHUNK = 256 };

struct xarxa_generator {
    xarxa_stream *stream;
    alphabet alphabet;
    character *characters;
    token_sampler sampler;
    uint64_t key, drawn;

    /* The tokens since the stream began, of which it has had the first `fed`. Without a context,
     * which is a stream's room, only those that it has not had are kept. */
    float *tokens;
    size_t count, fed, context;
    size_t chunk;
    float *outputs;      /* of a chunk */
    const float *logits; /* of its last step */
};

static xarxa_status read_alphabet(xarxa_generator *self, const xarxa_model *model)
{
    if (!schema_is_text(&model->schema))
        return FAIL(XARXA_ERROR_INPUT, "this model has no alphabet, since it was not trained on "
                                       "text; train one with `context=N`");
    TRY(alphabet_restore(&self->alphabet, &model->schema));
    const int count = self->alphabet.count;
    const network *network = model->network;
    if (network->tokens < count || network_output(network).channels < count)
        return FAIL(XARXA_ERROR_INPUT,
                    "the model's alphabet has %d characters, but its network takes %d tokens and "
                    "gives %d; restore its file, or train it again",
                    count, network->tokens, network_output(network).channels);
    TRY(ALLOCATE(self->characters, (size_t)count));
    for (int i = 0; i < count; i++)
        self->characters[i] = alphabet_character(&self->alphabet, i);
    self->sampler.count = count;
    return ALLOCATE(self->sampler.scratch, (size_t)count);
}

static xarxa_status read_prompt(xarxa_generator *self, const char *prompt, size_t context)
{
    if (!text_is_utf8(prompt))
        return FAIL(XARXA_ERROR_INPUT, "`prompt` is not UTF-8; convert it with iconv");
    self->count = MAX(characters_in(prompt), 1);
    TRY(ALLOCATE(self->tokens, MAX(self->count, context) + 1));
    self->tokens[0] = (float)MAX(alphabet_token(&self->alphabet, '\n'), 0);
    if (alphabet_encode(&self->alphabet, self->tokens, prompt) == XARXA_OK)
        return XARXA_OK;
    error_prefix("%s", message_spell("`prompt`").text);
    error_append("; leave it out, or train on a text that has it");
    return XARXA_ERROR_INPUT;
}

/* The steps that a full context starts again with. */
static size_t half_of(size_t context)
{
    return MAX(context / 2, 1);
}

static void keep_last(xarxa_generator *self, size_t count)
{
    memmove(self->tokens, self->tokens + self->count - count, count * sizeof *self->tokens);
    self->count = count;
    self->fed = 0;
}

/* Brings the stream, and `logits`, up to the last token. */
static xarxa_status catch_up(xarxa_generator *self)
{
    if (self->context > 0 && self->count > self->context) {
        keep_last(self, half_of(self->context));
        TRY(xarxa_stream_reset(self->stream));
    }
    for (size_t steps; self->fed < self->count; self->fed += steps) {
        steps = MIN(self->count - self->fed, self->chunk);
        TRY(xarxa_stream_feed(self->stream, self->outputs, self->tokens + self->fed, steps));
        self->logits = self->outputs + (steps - 1) * xarxa_stream_output_size(self->stream);
    }
    if (self->context == 0)
        keep_last(self, 0);
    return XARXA_OK;
}

static xarxa_status open_stream(xarxa_generator *self, const xarxa_model *model,
                                const xarxa_device_options *device)
{
    const network *network = model->network;
    self->chunk = MIN(half_of((size_t)network_steps(network)), GREATEST_CHUNK);
    /* A last softmax is left out, as it is in the loss. */
    TRY(stream_create(&self->stream, model,
                      &(xarxa_predictor_options){
                          XARXA_PREDICTOR_DEFAULTS, .device = device, .batch = (int)self->chunk,
                          .layer = network->layers[model_loss_layer(model)].name}));
    const size_t room = xarxa_stream_room(self->stream);
    self->context = room == SIZE_MAX ? 0 : room;
    return ALLOCATE(self->outputs,
                    size_multiply(self->chunk, xarxa_stream_output_size(self->stream)));
}

static xarxa_status open_generator(xarxa_generator *self, const xarxa_model *model,
                                   const xarxa_generator_options *given)
{
    xarxa_generator_options options;
    TRY(options_adopt(&options, sizeof options, given));
    TRY(options_complete(SCOPE(generator), &options));
    self->sampler = (token_sampler){.top = options.top, .temperature = options.temperature};
    self->key = random_key((uint64_t)options.seed, STREAM_TEXT);
    TRY(read_alphabet(self, model));
    TRY(read_prompt(self, options.prompt ? options.prompt : "",
                    (size_t)network_steps(model->network)));
    TRY(open_stream(self, model, options.device));
    if (self->context > 0 && self->count > self->context) {
        call_note("the model reads the last %zu of the prompt's %zu characters\n", self->context,
                  self->count);
        keep_last(self, self->context);
    }
    if (options.temperature == 0 && options.top > 0)
        call_note(NO_EFFECT("top", "`temperature=0` always takes the likeliest"));
    if (options.temperature == 0 && options.seed != 0)
        call_note(NO_EFFECT("seed", "`temperature=0` always takes the likeliest"));
    return catch_up(self);
}

xarxa_status generator_create(xarxa_generator **generator, const xarxa_model *model,
                              const xarxa_generator_options *options)
{
    TRY(ALLOCATE(*generator, 1));
    const xarxa_status status = open_generator(*generator, model, options);
    if (status != XARXA_OK) {
        xarxa_generator_free(*generator);
        *generator = NULL;
    }
    return status;
}

xarxa_status xarxa_generator_create(xarxa_generator **generator, const xarxa_model *model,
                                    const xarxa_generator_options *options)
{
    HOLD_TRAPS();
    call_notes_start();
    return generator_create(generator, model, options);
}

xarxa_status xarxa_generator_next(xarxa_generator *generator, const char **character)
{
    HOLD_TRAPS();
    *character = NULL;
    TRY(catch_up(generator));
    for (int i = 0; i < generator->sampler.count; i++)
        if (!isfinite(generator->logits[i]))
            return FAIL(XARXA_ERROR_INPUT,
                        "the model's output for character %llu is not finite; train it again, "
                        "with a lower `learning_rate`",
                        (unsigned long long)generator->drawn + 1);
    const int token = sample_token(&generator->sampler, generator->logits,
                                   random_unit(generator->key, generator->drawn++));
    generator->tokens[generator->count++] = (float)token;
    *character = generator->characters[token].text;
    return XARXA_OK;
}

const float *generator_logits(const xarxa_generator *generator)
{
    return generator->logits;
}

void xarxa_generator_free(xarxa_generator *generator)
{
    if (!generator)
        return;
    xarxa_stream_free(generator->stream);
    free(generator->alphabet.codes);
    free(generator->characters);
    free(generator->sampler.scratch);
    free(generator->tokens);
    free(generator->outputs);
    free(generator);
}
