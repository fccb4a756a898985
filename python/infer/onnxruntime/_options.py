"""Options and providers. Those that only tune ONNX Runtime are ignored; one that changes a result is refused."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from ._errors import NotImplemented as Unsupported

# Programs hand CUDA's pointers to any other, and check for this one by name.
PROVIDER = "CPUExecutionProvider"


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class OrtAllocatorType(IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


class OrtArenaCfg:
    def __init__(self, *settings: object) -> None: ...


class OrtMemoryInfo:
    def __init__(self, *settings: object) -> None: ...


def get_available_providers() -> list[str]:
    return [PROVIDER]


def get_all_providers() -> list[str]:
    return [PROVIDER]


def get_device() -> str:
    """Where a program's tensors must be, whichever device runs the model."""
    return "CPU"


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise RuntimeError(f"the options have no entry {key!r}")
    return entries[key]


@dataclass(kw_only=True, eq=False)
class SessionOptions:
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    inter_op_num_threads: int = 0
    intra_op_num_threads: int = 0
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    optimized_model_filepath: str = ""
    profile_file_prefix: str = "onnxruntime_profile_"
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _extents: dict[str, int] = field(default_factory=dict, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, extent: int) -> None:
        """The session then reports this extent for the dimension."""
        self._extents[name] = extent

    def add_free_dimension_override_by_denotation(self, denotation: str, extent: int) -> None: ...

    def add_provider(self, name: str, options: dict[str, str]) -> None: ...

    def add_provider_for_devices(self, devices: object, options: dict[str, str]) -> None: ...

    def has_providers(self) -> bool:
        return False

    def register_custom_ops_library(self, path: str) -> None:
        raise Unsupported(f"infer cannot run ONNX Runtime's libraries of custom operators, such as {path}")

    def add_initializer(self, *arguments: Any) -> None:
        raise Unsupported("infer takes weights only from the model and its files of external data")

    add_external_initializers = add_external_initializers_from_files_in_memory = add_initializer


@dataclass(kw_only=True, eq=False)
class RunOptions:
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False
    terminate: bool = False
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_active_adapter(self, adapter: object) -> None:
        raise Unsupported("infer cannot apply LoRA adapters; merge the adapter into the model, or pass it as inputs")
