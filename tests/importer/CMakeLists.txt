find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)

infer_tests(infer_importer onnx)
