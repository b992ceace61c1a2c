cmake_minimum_required(VERSION 3.16)

file(STRINGS include/xarxa.h version_line REGEX "^#define XARXA_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
if(SKBUILD_PROJECT_NAME STREQUAL "xarxa")
    include(cmake/package/wheel_needs.cmake)
endif()
project(xarxa VERSION ${version} DESCRIPTION "Trains and runs neural networks" LANGUAGES C)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" XARXA_IS_TOP_LEVEL)
option(XARXA_BUILD_TESTS "Build the tests" OFF)
option(XARXA_WERROR "Treat warnings as errors" OFF)
set(XARXA_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
if(XARXA_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(PkgConfig REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.11)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc>=2.1)

# How all of our own code is compiled, and what it links. A feature adds its libraries here.
add_library(xarxa_settings INTERFACE)
target_include_directories(xarxa_settings INTERFACE include src)
target_compile_definitions(xarxa_settings INTERFACE
    _XOPEN_SOURCE=700 _DEFAULT_SOURCE _FILE_OFFSET_BITS=64)
target_compile_options(xarxa_settings INTERFACE
    -Wall -Wextra -Wpedantic -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla -Wundef
    -ffp-contract=off -fno-math-errno -ffunction-sections -fdata-sections
    $<$<BOOL:${XARXA_WERROR}>:-Werror>)
target_link_libraries(xarxa_settings INTERFACE
    PkgConfig::JANSSON PkgConfig::UTF8PROC ZLIB::ZLIB OpenMP::OpenMP_C Threads::Threads
    ${CMAKE_DL_LIBS} m)
if(XARXA_SANITIZE)
    target_compile_options(xarxa_settings INTERFACE
        -fsanitize=${XARXA_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_link_options(xarxa_settings INTERFACE -fsanitize=${XARXA_SANITIZE})
endif()

# Every source under src/ is in the library, unless a feature's file takes it out of this list, or
# no function of xarxa.h leads to its folder.
file(GLOB_RECURSE XARXA_SOURCES CONFIGURE_DEPENDS src/*.c)
file(GLOB tool_sources CONFIGURE_DEPENDS src/conformance/*.c src/sweep/*.c)
list(REMOVE_ITEM XARXA_SOURCES ${tool_sources})
add_library(xarxa_objects OBJECT)
target_link_libraries(xarxa_objects PRIVATE xarxa_settings)
set(XARXA_OBJECTS $<TARGET_OBJECTS:xarxa_objects>)

include(cmake/embed.cmake)
file(GLOB features CONFIGURE_DEPENDS cmake/features/*.cmake)
foreach(feature ${features})
    include(${feature})
endforeach()
target_sources(xarxa_objects PRIVATE ${XARXA_SOURCES})

add_library(xarxa_tool_objects OBJECT ${tool_sources})
target_link_libraries(xarxa_tool_objects PRIVATE xarxa_settings)

# The command and the tests see the library's insides; everyone else gets xarxa.h alone.
set(all_objects ${XARXA_OBJECTS} $<TARGET_OBJECTS:xarxa_tool_objects>)
add_library(xarxa_internal STATIC ${all_objects})
target_link_libraries(xarxa_internal PUBLIC xarxa_settings)

file(GLOB_RECURSE command_sources CONFIGURE_DEPENDS cli/*.c)
add_library(xarxa_command_objects OBJECT ${command_sources})
target_link_libraries(xarxa_command_objects PRIVATE xarxa_settings)
# From objects, not the archive, so that a name that both define is an error and not a substitution.
add_executable(xarxa_command $<TARGET_OBJECTS:xarxa_command_objects> ${all_objects})
set_target_properties(xarxa_command PROPERTIES OUTPUT_NAME xarxa)
target_link_libraries(xarxa_command PRIVATE xarxa_settings)
if(TARGET xarxa_mpi)
    add_dependencies(xarxa_command xarxa_mpi)
endif()

# For bench/projection.py: the command, with a team that times each part of a step.
add_executable(xarxa_projection EXCLUDE_FROM_ALL bench/projection.c
    $<TARGET_OBJECTS:xarxa_command_objects> ${all_objects})
target_link_libraries(xarxa_projection PRIVATE xarxa_settings)
target_link_options(xarxa_projection PRIVATE LINKER:--wrap=team_run)

include(cmake/libraries.cmake)

# Inside another project, only the targets that it links or names are built.
if(NOT XARXA_IS_TOP_LEVEL AND NOT XARXA_INSTALL)
    get_directory_property(targets BUILDSYSTEM_TARGETS)
    list(REMOVE_ITEM targets xarxa_settings)
    set_target_properties(${targets} PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

if(XARXA_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
