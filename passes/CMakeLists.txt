infer_component()
target_link_libraries(infer_passes PUBLIC infer_graph)
