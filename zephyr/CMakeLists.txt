if(CONFIG_TARE)
  set(root ${CMAKE_CURRENT_LIST_DIR}/..)
  file(GLOB_RECURSE tare_sources ${root}/src/*.c ${root}/src/*.S)
  # A board that runs as a Linux program would take these for the host's.
  list(FILTER tare_sources EXCLUDE REGEX "/src/port/posix/")
  zephyr_include_directories(${root}/include)
  zephyr_library_named(tare)
  zephyr_library_sources(${tare_sources})
endif()
