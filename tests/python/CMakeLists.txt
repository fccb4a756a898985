if(TARGET infer_python)
  # Without bytecode, each of the many imports of PyTorch and Ray would compile them again.
  infer_python_tests(${on_scalar_intel} env -u PYTHONDONTWRITEBYTECODE PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endif()
