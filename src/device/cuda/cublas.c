/* A linear's products through cuBLASLt.
 *
 * Its epilogues need a column-major result. A row-major matrix is its transpose in column-major
 * order, so each pass computes the transposed result, with the operands swapped:
 *
 *     forward           Y' = W' X'
 *     input gradient   dX' = W dY'
 *     weight gradient  dW' = dY' X
 */
#include "device/cuda/cuda.h"

enum {
    WORKSPACE_LIMIT = 32 << 20, /* what the manual advises for Hopper, which wants the most */
    FULL_ALIGNMENT = 256,
    MAX_ALGORITHMS = 8,
};
enum { A, B, RESULT, MATRIX_COUNT };

typedef struct {
    gpu_library base;
    const cuda *device;
    void *library;
    CUBLAS_FUNCTIONS(GPU_DECLARE_FUNCTION)
    cublasLtHandle_t handle;
} cublas;

typedef struct {
    gpu_call base;
    cublasLtMatmulDesc_t product;
    cublasLtMatrixLayout_t layouts[MATRIX_COUNT];
    cublasLtMatmulPreference_t preference;
    cublas_heuristic chosen;
} matmul;

static xarxa_status check(const cublas *self, cublasStatus_t code, const char *name)
{
    if (code == CUBLAS_STATUS_SUCCESS)
        return XARXA_OK;
    const bool lacks_memory = code == CUBLAS_STATUS_ALLOC_FAILED;
    return FAIL(lacks_memory ? XARXA_ERROR_MEMORY : XARXA_ERROR_DEVICE,
                "device %s: %s failed with status %d%s", self->device->gpu.device.name, name, code,
                lacks_memory ? ": out of memory" : "");
}

#define CALL(function, ...) check(self, self->function(__VA_ARGS__), #function)
#define SET(attribute, value)                                                             \
    CALL(cublasLtMatmulDescSetAttribute, call->product, CUBLASLT_MATMUL_DESC_##attribute, \
         (const void *)&(value), sizeof(value))
#define PREFER(attribute, value) \
    CALL(cublasLtMatmulPreferenceSetAttribute, call->preference, attribute, &(value), sizeof(value))

static cudaDataType type_of(tensor matrix)
{
    return matrix.type == TYPE_F16    ? CUDA_R_16F
           : matrix.type == TYPE_BF16 ? CUDA_R_16BF
                                      : CUDA_R_32F;
}

static xarxa_status describe_matrices(const cublas *self, matmul *call, const gpu_product *product)
{
    const op *linear = product->op;
    const uint64_t inputs = (uint64_t)product->inputs, outputs = (uint64_t)product->outputs;
    /* Column-major: rows, columns, and the distance between columns. */
    const uint64_t weights[] = {outputs, inputs, parameter_stride(linear->output.channels)};
    const uint64_t input[] = {inputs, product->rows, inputs};
    const uint64_t output[] = {outputs, product->rows, outputs};
    const uint64_t *const passes[][MATRIX_COUNT] = {
        [PASS_FORWARD] = {weights, input, output},
        [PASS_INPUT_GRADIENT] = {weights, output, input},
        [PASS_WEIGHT_GRADIENT] = {output, input, weights}};
    for (int i = 0; i < MATRIX_COUNT; i++) {
        const uint64_t *sizes = passes[product->pass][i];
        const cudaDataType type = type_of(i == RESULT ? product->result : product->first);
        TRY(CALL(cublasLtMatrixLayoutCreate, &call->layouts[i], type, sizes[0], sizes[1],
                 (int64_t)sizes[2]));
    }
    return XARXA_OK;
}

static xarxa_status describe_product(const cublas *self, matmul *call, const gpu_product *product)
{
    const bool tf32 = self->device->gpu.tf32 && product->first.type == TYPE_F32;
    TRY(CALL(cublasLtMatmulDescCreate, &call->product,
             tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F));
    const int32_t transpose_a = product->pass == PASS_INPUT_GRADIENT ? CUBLAS_OP_T : CUBLAS_OP_N;
    const int32_t transpose_b = product->pass == PASS_WEIGHT_GRADIENT ? CUBLAS_OP_T : CUBLAS_OP_N;
    TRY(SET(TRANSA, transpose_a));
    TRY(SET(TRANSB, transpose_b));
    const void *bias = cuda_pointer(product->bias);
    /* Never its activation, which turns a NaN into zero, and would hide a divergence or an
     * overflow. */
    const uint32_t epilogue = bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
    TRY(SET(EPILOGUE, epilogue));
    return bias ? SET(BIAS_POINTER, bias) : XARXA_OK;
}

/* Unless it is told, the library takes every matrix to be as aligned as an allocation, and may
 * add up the parts of a long sum in the type of the result. */
static xarxa_status describe_preferences(const cublas *self, matmul *call,
                                         const gpu_product *product)
{
    TRY(CALL(cublasLtMatmulPreferenceCreate, &call->preference));
    const uint64_t workspace = WORKSPACE_LIMIT;
    TRY(PREFER(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace));
    const uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    if (type_is_half(product->result.type))
        TRY(PREFER(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, reductions));
    const size_t offsets[] = {product->second.offset, product->first.offset, product->result.offset,
                              product->result.offset};
    for (int i = 0; i < 4; i++) {
        const uint32_t bits = (uint32_t)(offsets[i] | FULL_ALIGNMENT), alignment = bits & -bits;
        TRY(PREFER(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i, alignment));
    }
    return XARXA_OK;
}

static xarxa_status choose(const cublas *self, matmul *call, const gpu_product *product)
{
    TRY(cuda_enter(self->device));
    TRY(describe_matrices(self, call, product));
    TRY(describe_product(self, call, product));
    TRY(describe_preferences(self, call, product));
    /* Always as many are asked for, since nothing says that a shorter list begins the same. */
    cublas_heuristic offers[MAX_ALGORITHMS];
    int count = 0, passed_over = 0;
    TRY(CALL(cublasLtMatmulAlgoGetHeuristic, self->handle, call->product, call->layouts[A],
             call->layouts[B], call->layouts[RESULT], call->layouts[RESULT], call->preference,
             MAX_ALGORITHMS, offers, &count));
    for (const cublas_heuristic *offer = offers; offer < offers + count; offer++) {
        if (offer->state != CUBLAS_STATUS_SUCCESS || passed_over++ < product->offer)
            continue;
        call->chosen = *offer;
        call->base.workspace_bytes = offer->workspaceSize;
        return XARXA_OK;
    }
    return FAIL(XARXA_ERROR_DEVICE, "cuBLASLt has no algorithm");
}

static void release(gpu_library *base, gpu_call *handle)
{
    const cublas *self = (const cublas *)base;
    matmul *call = (matmul *)handle;
    if (call->product)
        self->cublasLtMatmulDescDestroy(call->product);
    if (call->preference)
        self->cublasLtMatmulPreferenceDestroy(call->preference);
    for (int i = 0; i < MATRIX_COUNT; i++)
        if (call->layouts[i])
            self->cublasLtMatrixLayoutDestroy(call->layouts[i]);
    free(call);
}

static xarxa_status prepare(gpu_library *base, gpu_call **result, const gpu_product *product)
{
    matmul *call;
    TRY(ALLOCATE(call, 1));
    const xarxa_status status = choose((const cublas *)base, call, product);
    if (status == XARXA_OK)
        *result = &call->base;
    else
        release(base, &call->base);
    return status;
}

static xarxa_status run(gpu_library *base, gpu_call *handle, const gpu_product *product,
                        tensor workspace)
{
    const cublas *self = (const cublas *)base;
    const matmul *call = (const matmul *)handle;
    const float one = 1, zero = 0;
    void *result = cuda_pointer(product->result);
    TRY(cuda_enter(self->device));
    return CALL(cublasLtMatmul, self->handle, call->product, &one, cuda_pointer(product->second),
                call->layouts[A], cuda_pointer(product->first), call->layouts[B], &zero, result,
                call->layouts[RESULT], result, call->layouts[RESULT], &call->chosen.algo,
                cuda_pointer(workspace), handle->workspace_bytes, self->device->gpu.stream);
}

static void close_library(gpu_library *base)
{
    cublas *self = (cublas *)base;
    if (self->handle)
        self->cublasLtDestroy(self->handle);
    library_close(self->library);
    free(self);
}

static xarxa_status start(cublas *self, path_text *file)
{
    TRY(nvidia_open(&self->library, file, "cublasLt", self->device->compiler.major, 11));
    const char *missing = NULL;
    CUBLAS_FUNCTIONS(GPU_FIND_FUNCTION)
    if (missing)
        return FAIL(XARXA_ERROR_DEVICE, "cuBLASLt has no %s", missing);
    TRY(cuda_enter(self->device));
    return CALL(cublasLtCreate, &self->handle);
}

xarxa_status cublas_open(gpu_library **library, cuda *device)
{
    cublas *self;
    TRY(ALLOCATE(self, 1));
    self->base = (gpu_library){.name = "cublasLt",
                               .mixed_name = "cublasLt and ours",
                               .prepare = prepare,
                               .run = run,
                               .release = release,
                               .close = close_library};
    self->device = device;
    *library = &self->base;
    return start(self, &device->cublas.file);
}
