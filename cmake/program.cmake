file(GLOB_RECURSE program_sources CONFIGURE_DEPENDS app/*.c)
tare_write_lists(program_lists.c command service decoder)

add_executable(tare_program ${program_sources} ${PROJECT_BINARY_DIR}/program_lists.c)
target_include_directories(tare_program PRIVATE app)
set_target_properties(tare_program PROPERTIES OUTPUT_NAME tare)
target_compile_definitions(tare_program PRIVATE _GNU_SOURCE)
target_link_libraries(tare_program PRIVATE tare tare_bench)

tare_embed_folder(tare_program dashboard_files app/www .js .css)

file(GLOB examples CONFIGURE_DEPENDS examples/*.c)
foreach(path ${examples})
  get_filename_component(name ${path} NAME_WE)
  add_executable(example_${name} ${path})
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY examples)
  target_link_libraries(example_${name} PRIVATE tare)
endforeach()
