"""Only the names. See _absent_tools.py."""

from enum import Enum

from ._absent_tools import absent_tool, add_absent_module

QuantType = Enum("QuantType", "QInt8 QUInt8 QFLOAT8E4M3FN QInt16 QUInt16 QInt4 QUInt4", start=0)
QuantFormat = Enum("QuantFormat", "QOperator QDQ", start=0)
QuantizationMode = Enum("QuantizationMode", "IntegerOps QLinearOps", start=0)
CalibrationMethod = Enum("CalibrationMethod", "MinMax Entropy Percentile Distribution", start=0)

__path__: list[str] = []
__getattr__ = absent_tool

add_absent_module(__name__, "registry", IntegerOpsRegistry={}, QDQRegistry={}, QLinearOpsRegistry={})
for _name in "calibrate", "onnx_quantizer", "qdq_quantizer", "quant_utils", "quantize", "shape_inference":
    add_absent_module(__name__, _name)
del globals()["quantize"]  # It is a function too, and that is what programs mean.
