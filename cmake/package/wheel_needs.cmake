# pip shows a build's output only when that fails. So a wheel's build does not go on, with a warning,
# without a format's library; it stops, and names all that is missing at once.
set(missing "")
set(switches "")

# xarxa_need(FOUND DEBIAN_PACKAGE [OPTION]): with an option, the build can do without it.
macro(xarxa_need found debian)
    if(NOT ${found} AND (NOT DEFINED XARXA_WITH_${ARGN} OR XARXA_WITH_${ARGN}))
        list(APPEND missing ${debian})
        if(NOT "${ARGN}" STREQUAL "")
            list(APPEND switches -DXARXA_WITH_${ARGN}=OFF)
        endif()
    endif()
endmacro()

# The same for a module of pkg-config. This runs before project(), which would end the build at a
# missing compiler, so it cannot use FindPkgConfig.
macro(xarxa_need_module module debian)
    execute_process(COMMAND ${XARXA_PKG_CONFIG} --exists "${module}" RESULT_VARIABLE failure)
    string(COMPARE EQUAL "${failure}" 0 is_there)
    xarxa_need(is_there ${debian} ${ARGN})
endmacro()

separate_arguments(compiler UNIX_COMMAND "$ENV{CC}")
list(POP_FRONT compiler compiler)
find_program(XARXA_COMPILER NAMES ${CMAKE_C_COMPILER} ${compiler} cc gcc clang)
find_program(XARXA_PKG_CONFIG NAMES $ENV{PKG_CONFIG} pkg-config pkgconf)
find_program(XARXA_PROTOC_C protoc-c)
find_path(XARXA_ONNX_PROTO_DIR onnx.proto PATHS /usr/local/include /usr/include
    PATH_SUFFIXES onnx include/onnx)

xarxa_need(XARXA_COMPILER build-essential)
xarxa_need(XARXA_PKG_CONFIG pkg-config)
xarxa_need_module(zlib zlib1g-dev)
xarxa_need_module("jansson >= 2.11" libjansson-dev)
xarxa_need_module("libutf8proc >= 2.1" libutf8proc-dev)
xarxa_need_module(minizip libminizip-dev MINIZIP)
xarxa_need_module(libpng libpng-dev PNG)
xarxa_need_module(libjpeg libjpeg-dev JPEG)
xarxa_need_module(stb libstb-dev BMP)
xarxa_need_module(libgif libgif-dev GIF)
xarxa_need_module("libwebpdemux libwebp" libwebp-dev WEBP)
xarxa_need_module("libtiff-4 >= 4.5" libtiff-dev TIFF)
xarxa_need_module(libprotobuf-c libprotobuf-c-dev ONNX)
xarxa_need(XARXA_PROTOC_C protobuf-c-compiler ONNX)
xarxa_need(XARXA_ONNX_PROTO_DIR libonnx-dev ONNX)

if(missing)
    list(JOIN missing " " missing)
    set(advice "xarxa needs system packages that are missing, or too old. On Debian or Ubuntu:\n"
        "  sudo apt-get install ${missing}\n")
    if(switches)
        list(REMOVE_DUPLICATES switches)
        list(JOIN switches " " switches)
        list(APPEND advice "To do without the file formats among them, run pip with:\n"
            "  CMAKE_ARGS='${switches}'\n")
    endif()
    message(FATAL_ERROR ${advice})
endif()
