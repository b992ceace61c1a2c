/* The transcendental functions, on vectors, each within a few units of a float's last place. */
#ifndef XARXA_DEVICE_CPU_KERNELS_FUNCTIONS_H
#define XARXA_DEVICE_CPU_KERNELS_FUNCTIONS_H

#include "device/cpu/kernels/vector.h"

/* Horner's rule, from the highest power down. */
INLINE vec vec_polynomial(vec x, const float *coefficients, size_t count)
{
    vec sum = vec_splat(coefficients[0]);
    UNROLL
    for (size_t i = 1; i < count; i++)
        sum = vec_fma(sum, x, vec_splat(coefficients[i]));
    return sum;
}

/* Splits e^x into `power` * (1 + result): x = n ln 2 + r with |r| < 0.35, and e^r - 1 by its
 * series. Arguments are held to where e^x is a normal float. */
INLINE vec vec_exp_parts(vec x, vec *power)
{
    static const float series[] = {1 / 5040.0f, 1 / 720.0f, 1 / 120.0f, 1 / 24.0f, 1 / 6.0f, 0.5f};
    x = vec_min(vec_splat(88), vec_max(vec_splat(-87), x));
    /* Adding 1.5 * 2^23 rounds to an integer, and leaves it in the low bits. */
    const vec shifted = vec_fma(x, vec_splat((float)M_LOG2E), vec_splat(0x1.8p23f));
    const vec n = shifted - 0x1.8p23f;
    *power = (vec)(((ivec)shifted + 127) << 23);
    /* ln 2 in two parts, the first short enough for its product to be exact. */
    vec r = vec_fma(n, vec_splat(-0.693359375f), x);
    r = vec_fma(n, vec_splat((float)(0.693359375 - M_LN2)), r);
    return vec_fma(vec_polynomial(r, series, COUNT_OF(series)), r * r, r);
}

INLINE vec vec_exp(vec x)
{
    vec power;
    const vec rest = vec_exp_parts(x, &power);
    return vec_fma(power, rest, power);
}

INLINE vec vec_logistic(vec x)
{
    return 1 / (1 + vec_exp(-x));
}

/* e^x - 1, which keeps its precision near zero. */
INLINE vec vec_expm1(vec x)
{
    vec power;
    const vec rest = vec_exp_parts(x, &power);
    return vec_fma(power, rest, power - 1);
}

INLINE vec vec_tanh(vec x)
{
    const vec grown = vec_expm1(vec_min(vec_splat(40), x + x));
    return grown / (grown + 2);
}

/* log(1 + x) for x in [0, 1], as 2 atanh(x / (2 + x)). */
INLINE vec vec_log1p_unit(vec x)
{
    static const float series[] = {2 / 13.0f, 2 / 11.0f, 2 / 9.0f, 2 / 7.0f, 2 / 5.0f, 2 / 3.0f, 2};
    const vec z = x / (2 + x);
    return z * vec_polynomial(z * z, series, COUNT_OF(series));
}

/* log(x) for a normal x above 0, as its exponent and the logarithm of what is left. */
INLINE vec vec_log(vec x)
{
    const vec exponent = vec_from_integers((ivec)x >> 23) - 127;
    const vec fraction = (vec)(((ivec)x & 0x7FFFFFu) | 0x3F800000u) - 1;
    return vec_fma(exponent, vec_splat((float)M_LN2), vec_log1p_unit(fraction));
}

/* The standard normal distribution, within 1e-7, by formula 26.2.17 of Abramowitz and Stegun. */
INLINE vec vec_normal_distribution(vec x, vec *density)
{
    static const float series[] = {1.330274429f, -1.821255978f, 1.781477937f, -0.356563782f,
                                   0.319381530f};
    *density = 0.3989422804f * vec_exp(-0.5f * x * x);
    const vec t = 1 / vec_fma(vec_splat(0.2316419f), vec_abs(x), vec_splat(1));
    const vec tail = *density * t * vec_polynomial(t, series, COUNT_OF(series));
    return vec_select(vec_greater(x, vec_zero()), 1 - tail, tail);
}

#endif
