infer_tests(infer_passes)
