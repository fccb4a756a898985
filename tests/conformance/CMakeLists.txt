infer_python_tests()
