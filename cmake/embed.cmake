# tare_embed_folder(TARGET NAME FOLDER) adds `const tare_rom_entry NAME[]` to TARGET, with every
# file under FOLDER, for tare_rom_files().
function(tare_embed_folder target name folder)
  get_filename_component(folder ${folder} ABSOLUTE)
  file(GLOB_RECURSE paths CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*)
  set(arrays "")
  set(entries "")
  set(index 0)
  foreach(path ${paths})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${folder}/${path}")
    file(READ "${folder}/${path}" content HEX)
    string(REGEX REPLACE "(..)" "0x\\1," content "${content}")
    # In hex, no character of a name can end its string.
    string(HEX "${path}" escaped)
    string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${escaped}")
    string(APPEND arrays "static const uint8_t file${index}[] = {${content}0};\n")
    string(APPEND entries "{\"${escaped}\", file${index}, sizeof file${index} - 1},\n")
    math(EXPR index "${index} + 1")
  endforeach()
  file(CONFIGURE OUTPUT ${name}.c @ONLY CONTENT
    "#include <tare/files.h>\n${arrays}const tare_rom_entry ${name}[] = {\n${entries}{NULL, NULL, 0}};\n")
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
endfunction()
