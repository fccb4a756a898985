include(GNUInstallDirs)

set(completion ${PROJECT_BINARY_DIR}/completion.bash)
add_custom_command(OUTPUT ${completion} COMMAND infer completion bash > ${completion} DEPENDS infer)
add_custom_target(completion ALL DEPENDS ${completion})

install(TARGETS infer)
install(FILES ${completion} DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME infer OPTIONAL)
install(FILES models/digits/digits.onnx models/digits/seven.bin DESTINATION ${CMAKE_INSTALL_DATADIR}/infer)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)

# The library, with a copy of DLPack's header, so that a program needs nothing else.
set(third_party ${CMAKE_INSTALL_INCLUDEDIR}/infer/third_party)
install(TARGETS infer_library EXPORT infer INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} ${third_party})
install(DIRECTORY include/infer TYPE INCLUDE)
install(FILES ${DLPACK_INCLUDE_DIR}/dlpack/dlpack.h DESTINATION ${third_party}/dlpack)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(infer-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT infer FILE infer-config.cmake NAMESPACE infer:: DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/infer)
install(FILES ${PROJECT_BINARY_DIR}/infer-config-version.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/infer)

file(RELATIVE_PATH prefix_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(cmake/infer.pc.in infer.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/infer.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The infer maintainers")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
# Not a dependency, since GPU drivers are often installed without a package.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "pocl-opencl-icd | opencl-icd")
include(CPack)
