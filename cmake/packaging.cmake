include(GNUInstallDirs)

set(completion ${PROJECT_BINARY_DIR}/completion.bash)
add_custom_command(OUTPUT ${completion} COMMAND infer completion bash > ${completion} DEPENDS infer)
add_custom_target(completion ALL DEPENDS ${completion})

install(TARGETS infer)
install(FILES ${completion} DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME infer OPTIONAL)
install(FILES models/digits/digits.onnx models/digits/seven.bin DESTINATION ${CMAKE_INSTALL_DATADIR}/infer)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The infer maintainers")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Not a dependency, since GPU drivers are often installed without a package.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "pocl-opencl-icd | opencl-icd")
include(CPack)
