if(TARGET infer_python)
  # Without bytecode, each of the many imports of PyTorch and Ray would compile them again.
  infer_python_tests(${on_scalar_intel} env -u PYTHONDONTWRITEBYTECODE PYTHONPATH=${PROJECT_BINARY_DIR}/python)
  # Ray gives its own processes only 15 seconds to start.
  set_tests_properties(python.test_ray PROPERTIES PROCESSORS 2)
endif()
