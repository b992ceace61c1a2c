/* ONNX files, in and out. A build without protobuf-c has both functions, and they say so. */
#ifndef XARXA_ONNX_ONNX_H
#define XARXA_ONNX_ONNX_H

#include "data/table/row_encoding.h"
#include "net/network.h"
#include "net/scaling.h"

/* The key in the metadata of a file of ours, whose value is the version that wrote it. */
#define ONNX_MARK "xarxa"

/* The key that says that it goes the whole way, and so is more than a network. */
#define ONNX_COMPLETE_MARK "complete"

/* That of a graph which the Python package has traced from a PyTorch module: see read_layer.c. */
#define ONNX_MODULE "xarxa.module"

/* What a file holds. */
typedef struct {
    network *network;
    float *values; /* the flat array */
    scaling inputs;
    json_t *metadata; /* an object of strings */
    text_builder notes;
    json_t *classes; /* the labels of a classifier's end, or NULL */
    bool has_free_size;
    bool has_chosen_output; /* the request's `output` named one of several */
} onnx_content;

/* What a file leaves to its reader. All may be zeros. */
typedef struct onnx_request {
    const char *path;   /* where external weights are looked for; NULL refuses them */
    const char *output; /* to be read, if it is one of several */
    bool keeps_images;  /* pictures that come out with their channels last need not stay so */
    /* For the input's free axes: one size for all, or else a way to learn a sample's shape, which
     * may stay zeros. */
    int side;
    xarxa_status (*measure)(const void *context, shape *sample);
    const void *context;
} onnx_request;

/* `content` starts zeroed, and its members are the caller's, after a failure too. */
xarxa_status onnx_import(onnx_content *content, const void *bytes, size_t size,
                         const onnx_request *request);

/* What a complete graph has before and after its network. */
typedef struct {
    row_encoding rows;
    const data_schema *schema;
    int result; /* the layer whose output the loss sees */
    loss_kind loss;
    const scaling *targets;
    double threshold; /* of an autoencoder's errors, or NaN */
} onnx_surroundings;

/* `around` is NULL for the network alone. */
xarxa_status onnx_export(const onnx_content *content, const onnx_surroundings *around,
                         const char *path, element_type format);

#endif
