# The command's tests load this into the OpenCL loader.
add_library(faulty_driver MODULE faulty_driver.cpp)
set_target_properties(faulty_driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} CXX_VISIBILITY_PRESET default)

# Each portable kernel family again, on the other devices that a CPU can stand in for.
add_test(NAME Devices.SmallWorkGroups COMMAND gpu_backend_tests --gtest_filter=Portable.*)
set_tests_properties(Devices.SmallWorkGroups PROPERTIES
  LABELS devices
  ENVIRONMENT "INFER_DEVICE=Portable Computing Language;POCL_MAX_WORK_GROUP_SIZE=64")

find_program(OCLGRIND oclgrind)
if(OCLGRIND)
  # Oclgrind lacks an intrinsic that `restrict` brings in, and reports what it finds only on stderr.
  add_test(NAME Devices.Oclgrind
    COMMAND ${OCLGRIND} --check-api --data-races --build-options -Drestrict=
            $<TARGET_FILE:gpu_backend_tests> --gtest_filter=Portable.*)
  set_tests_properties(Devices.Oclgrind PROPERTIES
    LABELS devices
    ENVIRONMENT INFER_DEVICE=Oclgrind
    FAIL_REGULAR_EXPRESSION "Invalid |data race|divergence|Oclgrind - |OCLGRIND")
endif()
