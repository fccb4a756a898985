infer_tests(infer_graph)
