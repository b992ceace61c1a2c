/* Draws a token from a model's logits. */
#ifndef XARXA_PREDICT_SAMPLING_H
#define XARXA_PREDICT_SAMPLING_H

typedef struct {
    int count;          /* of tokens */
    int top;            /* only so many of the likeliest can be drawn; 0 for all */
    double temperature; /* 0 takes the likeliest */
    float *scratch;     /* room for `count` */
} token_sampler;

/* The logits are finite, and `chance` is uniform in [0, 1). Ties go to the lower token. */
int sample_token(const token_sampler *self, const float *logits, double chance);

#endif
