# Each bench/cases/bench_NAME.c defines the group bench_NAME. This sets `result` to those files, and
# to one that it makes with the list of the groups.
function(tare_bench_sources result)
  file(GLOB cases CONFIGURE_DEPENDS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../bench/cases/bench_*.c)
  set(declarations "")
  set(entries "")
  foreach(path ${cases})
    get_filename_component(group ${path} NAME_WE)
    string(APPEND declarations "extern const bench_group ${group};\n")
    string(APPEND entries "&${group}, ")
  endforeach()
  file(CONFIGURE OUTPUT bench_groups.c CONTENT
    "#include \"bench.h\"\n${declarations}const bench_group *const bench_groups[] = {${entries}NULL};\n")
  set(${result} ${cases} ${CMAKE_CURRENT_BINARY_DIR}/bench_groups.c PARENT_SCOPE)
endfunction()
