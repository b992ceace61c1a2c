/* Runs an exported net.c on the floats of standard input, with buffers of exactly the stated sizes.
 * A macro chooses the function. */
#include "net.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(STEP)
enum { INPUTS = NET_STEP_INPUTS, OUTPUTS = NET_STEP_OUTPUTS, ROOM = NET_STEP_WORKSPACE_BYTES };
#elif defined(RECONSTRUCT)
enum { INPUTS = NET_INPUTS, OUTPUTS = NET_INPUTS, ROOM = NET_WORKSPACE_BYTES };
#elif defined(LEVELS)
enum { INPUTS = NET_INPUTS, OUTPUTS = NET_OUTPUT_LEVELS, ROOM = NET_WORKSPACE_BYTES };
#else
enum { INPUTS = NET_INPUTS, OUTPUTS = NET_OUTPUTS, ROOM = NET_WORKSPACE_BYTES };
#endif

/* `number` is a sequence's length, or whether a step is its sequence's first. */
static void run(float *outputs, const float *inputs, int number, void *workspace)
{
    (void)number;
#if defined(STEP)
    static net_state state;
    if (number)
        net_reset(&state);
    net_step(outputs, inputs, &state, workspace);
#elif defined(SEQUENCE)
    net_predict_sequence(outputs, inputs, number, workspace);
#elif defined(RECONSTRUCT)
    net_reconstruct(outputs, inputs, workspace);
#elif defined(CENTRED) /* the inputs come less their offsets, and the outputs go so */
    net_centred_predict(outputs, inputs, workspace);
#elif defined(LEVELS)
    static net_level levels[NET_INPUT_LEVELS];
    static short results[OUTPUTS];
    net_quantize(levels, inputs);
    net_predict_levels(results, levels, workspace);
    for (int i = 0; i < OUTPUTS; i++)
        outputs[i] = results[i];
#else
    net_predict(outputs, inputs, workspace);
#endif
}

int main(void)
{
    float *inputs = (float *)malloc(INPUTS * sizeof *inputs), number;
    float *outputs = (float *)malloc(OUTPUTS * sizeof *outputs);
    for (size_t shift = 1; fread(&number, sizeof number, 1, stdin) == 1;
         shift = (shift + 21) % 64) {
        char *room =
            (char *)malloc(ROOM + shift); /* the workspace is at any address, and all NaN */
        if (!room || fread(inputs, sizeof *inputs, INPUTS, stdin) != INPUTS)
            abort();
        memset(room, 0xFF, ROOM + shift);
        memset(outputs, 0xFF, OUTPUTS * sizeof *outputs);
        run(outputs, inputs, (int)number, room + shift);
        fwrite(outputs, sizeof *outputs, OUTPUTS, stdout);
        free(room);
    }
    free(inputs);
    free(outputs);
    return 0;
}
