# The kernels that exported C is put together from.
file(GLOB export_kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/export/kernels/*.h)
xarxa_embed(source_kernels source_kernel export/c/kernel_texts.h ${export_kernels})
