# What `cmake --install` copies, and the Debian package of the same files. Each file finds the
# others from its own place, so the prefix may be chosen at the time of installing.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tare)
install(TARGETS tare EXPORT tare INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/tare TYPE INCLUDE)
install(EXPORT tare NAMESPACE tare:: FILE tare-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(tare-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES packaging/tare-config.cmake cmake/embed.cmake
              ${PROJECT_BINARY_DIR}/tare-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH library_to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(packaging/tare.pc.in tare.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tare.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES LICENSE TYPE DOC RENAME copyright)

if(NOT TARE_PROGRAM)
  return()
endif()
install(TARGETS tare_program)
install(FILES README.md packaging/tare.ini TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(DIRECTORY examples TYPE DOC)
if(NOT CMAKE_CROSSCOMPILING)
  install(CODE "set(program \"$<TARGET_FILE:tare_program>\")
                set(source \"${PROJECT_SOURCE_DIR}\")
                set(page \"${PROJECT_BINARY_DIR}/tare.1\")
                include(\"${PROJECT_SOURCE_DIR}/cmake/manual.cmake\")")
  install(FILES ${PROJECT_BINARY_DIR}/tare.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
install(CODE "set(bin \"${CMAKE_INSTALL_BINDIR}\")
              if(NOT IS_ABSOLUTE \"\${bin}\")
                set(bin \"\${CMAKE_INSTALL_PREFIX}/\${bin}\")
              endif()
              configure_file(\"${PROJECT_SOURCE_DIR}/packaging/tare.service.in\"
                             \"${PROJECT_BINARY_DIR}/tare.service\" @ONLY)")
install(FILES ${PROJECT_BINARY_DIR}/tare.service DESTINATION lib/systemd/system)
# Only the package has files outside the prefix.
install(FILES packaging/tare.ini DESTINATION /etc/tare COMPONENT settings EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};tare;ALL;/;${PROJECT_BINARY_DIR};tare;settings;/")
set(CPACK_PACKAGE_CONTACT "The Tare authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "industrial gateway and network stack with no heap")
set(CPACK_PACKAGE_DESCRIPTION "The tare program polls field devices, shows their values and sends each\n\
change upstream. The static library and its headers are the same network\n\
stack, for programs in C.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/packaging/conffiles)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
