/* The table that --profile prints. */
#include "command.h"
#include "inspect/meters.h"

#include <string.h>

static void print_division(FILE *stream, const json_t *result, double seconds)
{
    static const char *const parts[][2] = {{"rank 0: computing", "computing_seconds"},
                                           {", communicating", "communicating_seconds"},
                                           {", waiting", "waiting_seconds"}};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const double part = number_at(result, parts[i][1]);
        fprintf(stream, "%s %s (%.1f%%)", parts[i][0], duration_text(part).text,
                100 * part / seconds);
    }
    fputc('\n', stream);
}

static xarxa_status add_division(json_t *result)
{
    double computing = 0, communicating = 0, waiting = 0;
    const json_t *rows = json_object_get(result, "profile");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *pass = text_at(row, "pass");
        double *total = strcmp(pass, PROFILE_COMMUNICATING) == 0 ? &communicating
                        : strcmp(pass, PROFILE_WAITING) == 0     ? &waiting
                                                                 : &computing;
        *total += number_at(row, "seconds");
    }
    TRY(json_put(result, "computing_seconds", json_figure(computing)));
    TRY(json_put(result, "communicating_seconds", json_figure(communicating)));
    return json_put(result, "waiting_seconds", json_figure(waiting));
}

xarxa_status add_profile(json_t *result, const char *rows, const xarxa_device_options *device)
{
    TRY(json_put(result, "profile", json_loads(rows, 0, NULL)));
    TRY(add_division(result));
    json_t *peak;
    const xarxa_status status = inspect_peak(&peak, device);
    if (status == XARXA_OK)
        return json_put(result, "peak", peak);
    json_decref(peak);
    return status;
}

static void print_figures(FILE *stream, double calls, double seconds, double total, double flops,
                          double bytes)
{
    fprintf(stream, "%9s %9s %9s %5.1f%% ", text_count(calls).text, duration_text(seconds).text,
            duration_text(seconds / calls).text, 100 * seconds / total);
    if (flops > 0)
        fprintf(stream, "%8.1f", 1e-9 * flops / seconds);
    fprintf(stream, "%*.1f\n", flops > 0 ? 7 : 15, 1e-9 * bytes / seconds);
}

static double count_calls(const json_t *rows, const char *op)
{
    double calls = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        calls += strcmp(text_at(row, "op"), op) == 0 ? number_at(row, "calls") : 0;
    }
    return calls;
}

void print_profile(FILE *stream, const json_t *result)
{
    const json_t *rows = json_object_get(result, "profile"), *row;
    double seconds = 0, flops = 0, bytes = 0, launches = 0;
    int layer_width = 5, kernel_width = 6;
    size_t i;
    json_array_foreach(rows, i, row)
    {
        seconds += number_at(row, "seconds");
        flops += number_at(row, "flops");
        bytes += number_at(row, "bytes");
        launches += number_at(row, "launches");
        layer_width = MAX(layer_width, text_width(text_at(row, "layer")));
        kernel_width = MAX(kernel_width, text_width(text_at(row, "kernel")));
    }
    /* A layer may have several ops of a kind, but a step has one loss, or else one gather. */
    const double losses = count_calls(rows, "loss");
    const double steps = losses > 0 ? losses : count_calls(rows, "gather");
    if (steps == 0)
        return;
    fprintf(stream, "\n%-*s  %-8s  %-*s %9s %9s %9s %6s %8s %6s\n", layer_width, "layer", "pass",
            kernel_width, "kernel", "calls", "time", "a call", "share", "GFLOP/s", "GB/s");
    json_array_foreach(rows, i, row)
    {
        print_padded(stream, text_at(row, "layer"), layer_width);
        fprintf(stream, "  %-8s  %-*s ", text_at(row, "pass"), kernel_width,
                text_at(row, "kernel"));
        print_figures(stream, number_at(row, "calls"), number_at(row, "seconds"), seconds,
                      number_at(row, "flops"), number_at(row, "bytes"));
    }
    fprintf(stream, "%-*s ", layer_width + kernel_width + 12, "a whole step");
    print_figures(stream, steps, seconds, seconds, flops, bytes);
    const json_t *peak = json_object_get(result, "peak");
    fprintf(stream, "%-*s %45.1f %6.1f\n", layer_width + kernel_width + 12, "measured peak",
            number_at(peak, "gflops"), number_at(peak, "gigabytes_per_second"));
    const bool is_hardware = strcmp(text_at(peak, "gflops_of"), "hardware") == 0;
    fprintf(stream, "%.3g kernels a step. The peak is that of %s, and of a large copy.\n",
            launches / steps,
            is_hardware ? "bare FP32 multiply-adds" : "this device's matrix product");
    fputs("FLOPs and bytes are counted by definition, so Winograd and the caches can pass it.\n",
          stream);
    if (number_at(result, "ranks") > 1)
        print_division(stream, result, seconds);
}
