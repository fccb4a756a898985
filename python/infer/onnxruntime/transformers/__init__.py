from .._absent_tools import add_absent_module

for _name in "float16", "fusion_options", "onnx_model", "onnx_model_bert", "optimizer":
    add_absent_module(__name__, _name)
