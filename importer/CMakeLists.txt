find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)

infer_component()
target_link_libraries(infer_importer PUBLIC infer_graph PRIVATE onnx_proto)
