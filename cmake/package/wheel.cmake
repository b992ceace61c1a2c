# What a wheel holds besides python/xarxa: the library, under the name that the package loads, and
# the command. A wheel keeps no links, so the library is one file.
install(FILES $<TARGET_FILE:xarxa> DESTINATION xarxa RENAME libxarxa.so)
install(TARGETS xarxa_command DESTINATION ${SKBUILD_SCRIPTS_DIR})
