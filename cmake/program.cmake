find_package(Threads REQUIRED)

file(GLOB_RECURSE program_sources CONFIGURE_DEPENDS app/*.c)
add_executable(tare_program ${program_sources})
set_target_properties(tare_program PROPERTIES OUTPUT_NAME tare)
target_compile_definitions(tare_program PRIVATE _GNU_SOURCE TARE_VERSION="${PROJECT_VERSION}")
target_link_libraries(tare_program PRIVATE tare tare_bench Threads::Threads)

tare_embed_folder(tare_program dashboard_files app/www)

file(GLOB examples CONFIGURE_DEPENDS examples/*.c)
foreach(path ${examples})
  get_filename_component(name ${path} NAME_WE)
  add_executable(example_${name} ${path})
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY examples)
  target_link_libraries(example_${name} PRIVATE tare Threads::Threads)
endforeach()
