infer_tests(infer_tools)
infer_python_tests()
