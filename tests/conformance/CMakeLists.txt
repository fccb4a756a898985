infer_python_tests(${on_scalar_intel})
set_tests_properties(conformance.test_suite PROPERTIES COST 200)
