"""ONNX Runtime's tools that rewrite models, which infer does not have.

Programs that only run models import them all the same, so the import succeeds and the first use is the error.
"""

import sys
from types import ModuleType
from typing import Any

from ._errors import NotImplemented as Unsupported


def absent_tool(name: str) -> type:
    """A class, so that it can also be a base or an annotation."""
    if name.startswith("__"):
        raise AttributeError(name)

    def refuse(*arguments: object, **keywords: object) -> None:
        raise Unsupported(
            f"{name} is one of ONNX Runtime's tools for rewriting models, which infer does not have. "
            "Run this step with ONNX Runtime; infer runs the model that it writes."
        )

    return type(name, (), {"__new__": refuse})


def add_absent_module(package: str, name: str, **members: Any) -> None:
    module = ModuleType(f"{package}.{name}")
    vars(module).update(members, __getattr__=absent_tool)
    sys.modules[module.__name__] = module
    setattr(sys.modules[package], name, module)
