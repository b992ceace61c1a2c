# The library as its users link it, shared and static. Our internal names have no prefix, so both
# keep every symbol but xarxa_* to themselves.
include(GNUInstallDirs)

# A project that embeds ours and names no build type would otherwise get unoptimised kernels.
target_compile_options(xarxa_settings INTERFACE $<$<CONFIG:>:-O3>)

add_library(xarxa SHARED ${XARXA_OBJECTS})
add_library(xarxa::xarxa ALIAS xarxa)
set(exports ${PROJECT_SOURCE_DIR}/cmake/package/exports.map)
set_target_properties(xarxa PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${exports})
target_link_libraries(xarxa PRIVATE $<BUILD_INTERFACE:xarxa_settings>)
target_link_options(xarxa PRIVATE LINKER:--version-script=${exports},--gc-sections)

# An archive hides nothing, so its objects are first linked into one, whose symbols can be local.
# --unique keeps apart the sections of namesakes, so that a program's link can drop each by itself.
add_library(xarxa_archive STATIC ${XARXA_OBJECTS})
set_target_properties(xarxa_archive PROPERTIES LINKER_LANGUAGE C)
set(merged ${PROJECT_BINARY_DIR}/generated/xarxa.o)
add_custom_command(
    OUTPUT ${merged}
    COMMAND ${CMAKE_LINKER} -r -d --unique -o ${merged}
        --whole-archive $<TARGET_FILE:xarxa_archive>
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=xarxa_* ${merged}
    DEPENDS xarxa_archive
    VERBATIM)
add_library(xarxa_static STATIC ${merged})
add_library(xarxa::static ALIAS xarxa_static)
set_target_properties(xarxa_static PROPERTIES
    OUTPUT_NAME xarxa EXPORT_NAME static LINKER_LANGUAGE C)

# xarxa_link_flags(RESULT ITEM...) appends to RESULT the linker's flags for libraries and targets,
# which mean the same outside this build.
function(xarxa_link_flags result)
    set(flags ${${result}})
    foreach(item ${ARGN})
        if(TARGET ${item})
            set(properties INTERFACE_LINK_LIBRARIES)
            get_target_property(type ${item} TYPE)
            if(NOT type STREQUAL "INTERFACE_LIBRARY")
                list(APPEND properties LOCATION)
            endif()
            foreach(property ${properties})
                get_target_property(items ${item} ${property})
                if(items)
                    xarxa_link_flags(flags ${items})
                endif()
            endforeach()
        elseif(item MATCHES "^(/.*)/lib([^/]+)\\.(so|a)$")
            if(NOT CMAKE_MATCH_1 IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
                list(APPEND flags -L${CMAKE_MATCH_1})
            endif()
            list(APPEND flags -l${CMAKE_MATCH_2})
        elseif(item MATCHES "^[-/]")
            list(APPEND flags ${item})
        else()
            list(APPEND flags -l${item})
        endif()
    endforeach()
    list(REMOVE_DUPLICATES flags)
    set(${result} ${flags} PARENT_SCOPE)
endfunction()

set(XARXA_STATIC_FLAGS "")
xarxa_link_flags(XARXA_STATIC_FLAGS xarxa_settings)
# Archives are searched in order, and the formats' libraries need these two.
list(REMOVE_ITEM XARXA_STATIC_FLAGS -lz -lm)
list(APPEND XARXA_STATIC_FLAGS -lz -lm -Wl,--gc-sections)
target_link_libraries(xarxa_static INTERFACE ${XARXA_STATIC_FLAGS})

foreach(library xarxa xarxa_static)
    target_include_directories(${library} INTERFACE
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    if(XARXA_SANITIZE)
        target_link_options(${library} INTERFACE -fsanitize=${XARXA_SANITIZE})
    endif()
endforeach()

option(XARXA_INSTALL "Install xarxa, and let CPack package it" ${XARXA_IS_TOP_LEVEL})
if(SKBUILD_PROJECT_NAME STREQUAL "xarxa")
    include(${CMAKE_CURRENT_LIST_DIR}/package/wheel.cmake)
elseif(XARXA_INSTALL)
    include(${CMAKE_CURRENT_LIST_DIR}/package/install.cmake)
endif()
