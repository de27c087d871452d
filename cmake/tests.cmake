# Each tests/**/test_NAME.c is one cmocka program. A line "/* Links: crypto sodium */" in it names
# the libraries of the peers that it compares with.
file(GLOB support_sources CONFIGURE_DEPENDS tests/support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC tests/support src)
target_compile_definitions(test_support PUBLIC _GNU_SOURCE TEST_SAMPLES="${PROJECT_SOURCE_DIR}/tests"
                           TEST_VECTORS="${PROJECT_SOURCE_DIR}/../shared/vectors")
target_link_libraries(test_support PUBLIC tare cmocka m)

file(WRITE ${PROJECT_BINARY_DIR}/unit/programs.txt "")
function(tare_add_unit name)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY unit)
  file(APPEND ${PROJECT_BINARY_DIR}/unit/programs.txt "${name}\n")
endfunction()

file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS tests/test_*.c)
foreach(path ${unit_tests})
  get_filename_component(name ${path} NAME_WE)
  file(STRINGS ${path} peers REGEX "^/\\* Links: .* \\*/$")
  string(REGEX REPLACE "^/\\* Links: (.*) \\*/$" "\\1" peers "${peers}")
  if(peers AND NOT TARE_PEER_TESTS)
    continue()
  endif()
  separate_arguments(peers)
  add_executable(${name} ${path})
  target_link_libraries(${name} PRIVATE test_support tare_bench ${peers})
  tare_add_unit(${name})
endforeach()

# Each tests/interop/driver_NAME.c lets the tests against real peers reach part of the API.
file(GLOB drivers CONFIGURE_DEPENDS tests/interop/driver_*.c)
foreach(path ${drivers})
  get_filename_component(name ${path} NAME_WE)
  if(NOT TARGET ${name})
    add_executable(${name} ${path})
    target_link_libraries(${name} PRIVATE test_support)
  endif()
endforeach()
