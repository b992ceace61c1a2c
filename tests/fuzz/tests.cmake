# The fuzz targets, in one program: with libFuzzer in a build that is instrumented for it, else with
# a main() that replays files. run.py drives it.
set(fuzz ${CMAKE_CURRENT_LIST_DIR})
add_executable(xarxa_fuzz ${fuzz}/fuzz.c ${fuzz}/data.c ${fuzz}/models.c ${fuzz}/pictures.c
    ${fuzz}/dates.c ${fuzz}/text.c ${fuzz}/options.c ${fuzz}/command.c ${fuzz}/records.c
    ${PROJECT_SOURCE_DIR}/cli/main.c
    "$<FILTER:$<TARGET_OBJECTS:xarxa_command_objects>,EXCLUDE,/cli/main\\.c>"
    $<TARGET_OBJECTS:xarxa_portable> $<TARGET_OBJECTS:xarxa_tool_objects>
    "$<FILTER:$<TARGET_OBJECTS:xarxa_objects>,EXCLUDE,/cpu/isa\\.c>")
# The command's main.c is here for its list of commands.
set_source_files_properties(${PROJECT_SOURCE_DIR}/cli/main.c PROPERTIES
    COMPILE_OPTIONS "-Dmain=command_main;-Wno-missing-prototypes")
target_link_libraries(xarxa_fuzz PRIVATE xarxa_settings)
target_link_options(xarxa_fuzz PRIVATE LINKER:--wrap=system_memory_bytes,--wrap=fork)
if(XARXA_SANITIZE MATCHES fuzzer-no-link)
    target_link_options(xarxa_fuzz PRIVATE -fsanitize=fuzzer)
else()
    target_sources(xarxa_fuzz PRIVATE ${fuzz}/replay.c)
endif()
