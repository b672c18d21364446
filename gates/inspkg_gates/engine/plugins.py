"""Finds and loads plugin providers, which are packages beside the plain onnxruntime.

By onnxruntime's convention, such a package has a module onnxruntime_ep_NAME with the functions
`get_ep_names` and `get_library_path`.
"""

import logging
import pkgutil
from importlib import import_module
from threading import Lock

import onnxruntime

from inspkg_gates.errors import ProviderHasNoDevice

log = logging.getLogger("inspkg")

_PREFIX = "onnxruntime_ep_"

_registered: set[str] = set()
_registering = Lock()


def installed_plugins() -> dict[str, str]:
    """Return the full name of each plugin provider, with the path of its library."""
    libraries: dict[str, str] = {}
    for found in pkgutil.iter_modules():
        if not found.name.startswith(_PREFIX):
            continue
        try:
            module = import_module(found.name)
            libraries |= dict.fromkeys(module.get_ep_names(), module.get_library_path())
        except Exception as error:  # A damaged plugin must not stop the other providers.
            log.warning("The plugin %s cannot be used. Install it again. %s", found.name, error)
    return libraries


def add_plugin(options: onnxruntime.SessionOptions, provider: str, library: str) -> None:
    """Make a session run on a plugin provider."""
    with _registering:
        if library not in _registered:  # onnxruntime refuses to register a name twice.
            onnxruntime.register_execution_provider_library(f"inspkg {provider}", library)
            _registered.add(library)
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == provider]
    if not devices:
        raise ProviderHasNoDevice(provider.removesuffix("ExecutionProvider"))
    # A package does not name a device, so prefer the one that every PC has. Otherwise some PCs
    # would use an integrated GPU or an NPU, which may calculate with less precision.
    cpus = [each for each in devices if each.device.type == onnxruntime.OrtHardwareDeviceType.CPU]
    options.add_provider_for_devices((cpus or devices)[:1], {})
