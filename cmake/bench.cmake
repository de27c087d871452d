# Each bench/cases/bench_NAME.c defines the group bench_NAME. The list of groups is made here.
file(GLOB bench_cases CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/bench/cases/bench_*.c)
set(bench_declarations "")
set(bench_entries "")
foreach(path ${bench_cases})
  get_filename_component(group ${path} NAME_WE)
  string(APPEND bench_declarations "extern const bench_group ${group};\n")
  string(APPEND bench_entries "&${group}, ")
endforeach()
file(CONFIGURE OUTPUT bench_groups.c CONTENT
  "#include \"bench.h\"\n${bench_declarations}const bench_group *const bench_groups[] = {${bench_entries}NULL};\n")

add_library(tare_bench STATIC EXCLUDE_FROM_ALL ${bench_cases} ${PROJECT_BINARY_DIR}/bench_groups.c)
target_include_directories(tare_bench PUBLIC ${PROJECT_SOURCE_DIR}/bench)
target_link_libraries(tare_bench PUBLIC tare)
