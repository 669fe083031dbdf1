"""Any vendor's GPU, through ONNX Runtime's WebGPU provider."""

import os
import sys
import threading
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vstape.errors import TapeError, one_line

SOFTWARE_VENDORS = {0x1414, 0x10005}
"""Microsoft's and Mesa's renderers, which are slower than the CPU that they run on."""
FATAL = 4
"""The runtime logs nothing milder than this. Its errors reach us as exceptions."""

_turn = threading.Lock()


@cache
def _runtime() -> tuple[Any, list[Any]]:
    # Its official builds report to Microsoft unless this is set before they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnxruntime
        import onnxruntime_ep_webgpu as provider
    except ImportError as error:
        raise TapeError(
            f"ONNX Runtime is not installed for Python {sys.version_info.major}.{sys.version_info.minor}; "
            "install vstape under Python 3.14, for which it has a build"
        ) from error
    if os.environ["ORT_DISABLE_TELEMETRY"] == "1":
        onnxruntime.disable_telemetry_events()
    if not any(device.ep_name == provider.get_ep_name() for device in onnxruntime.get_ep_devices()):
        onnxruntime.register_execution_provider_library("vstape", provider.get_library_path())
    return onnxruntime, [device for device in onnxruntime.get_ep_devices() if device.ep_name == provider.get_ep_name()]


def is_hardware() -> bool:
    runtime, adapters = _runtime()
    kinds = (adapter.device for adapter in adapters)
    return any(
        each.type == runtime.OrtHardwareDeviceType.GPU and each.vendor_id not in SOFTWARE_VENDORS for each in kinds
    )


class Session:
    """A graph with fixed shapes, wholly on the GPU.

    Args:
        sizes: Those of the graph's named axes.
    """

    def __init__(self, graph: Path | bytes, sizes: dict[str, int]) -> None:
        runtime, adapters = _runtime()
        if not adapters:
            raise TapeError("WebGPU finds no graphics card; update its driver and, on Linux, install the Vulkan loader")
        options = runtime.SessionOptions()
        options.log_severity_level = FATAL
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        options.add_provider_for_devices(adapters[:1], {"powerPreference": "high-performance"})
        for name, size in sizes.items():
            options.add_free_dimension_override_by_name(name, size)
        with _turn:
            self._session = runtime.InferenceSession(graph, options, enable_fallback=False)
        self._names = [each.name for each in self._session.get_inputs()]

    def __call__(self, *inputs: NDArray) -> NDArray:
        # The process has one queue to the GPU.
        with _turn:
            return self._session.run(None, dict(zip(self._names, inputs, strict=True)))[0]


def try_out() -> None:
    """Raise an error that says why, unless the GPU gets a sum right."""
    _runtime()
    from onnx import TensorProto, helper

    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [4]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Add", ["x", "x"], ["y"])], "trial", [x], [y])
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 18)])
    try:
        right = (Session(model.SerializeToString(), {})(np.ones(4, np.float32)) == 2).all()
    except TapeError:
        raise
    except Exception as error:
        raise TapeError(f"WebGPU does not start ({one_line(error)}); update the graphics driver") from error
    if not right:
        raise TapeError("WebGPU gives wrong sums; update the graphics driver")
