infer_component()
target_link_libraries(infer_graph PUBLIC fmt::fmt)
