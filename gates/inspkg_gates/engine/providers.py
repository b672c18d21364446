"""Chooses an onnxruntime execution provider, and checks that it really runs the model."""

import onnxruntime

from inspkg_gates.engine.plugins import installed_plugins
from inspkg_gates.errors import ProviderNotInstalled, ProviderNotUsed

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
DIRECTML = "DmlExecutionProvider"
TENSORRT = "TensorrtExecutionProvider"

_SUFFIX = "ExecutionProvider"
_OTHER_NAMES = {"directml": "dml"}


def provider_named(name: str) -> str:
    """Return the full name of an installed provider, from a short name such as cuda."""
    wanted = name.casefold().removesuffix(_SUFFIX.casefold())
    wanted = _OTHER_NAMES.get(wanted, wanted)
    if wanted == "cpu":  # The default provider does not wait for the search for plugins.
        return CPU
    available = installed_providers()
    for provider in available:
        if short(provider).casefold() == wanted:
            return provider
    raise ProviderNotInstalled(short(name), [short(provider) for provider in available])


def installed_providers() -> list[str]:
    """Return the full names of the providers in this build of onnxruntime, and in its plugins."""
    return list(dict.fromkeys([*onnxruntime.get_available_providers(), *installed_plugins()]))


def short(provider: str) -> str:
    """Return the short name of a provider, such as CUDA."""
    return provider.removesuffix(_SUFFIX)


def ask_for_assignment(options: onnxruntime.SessionOptions) -> None:
    """Set the option that lets `check_in_use` see which provider runs the model."""
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")


def check_in_use(session: onnxruntime.InferenceSession, provider: str) -> None:
    """Refuse a session in which the provider runs no part of the model.

    If a provider fails to start or supports no node, onnxruntime uses the CPU without a warning.
    """
    working = [part.ep_name for part in session.get_provider_graph_assignment_info()]
    if provider not in working:
        raise ProviderNotUsed(short(provider), list(dict.fromkeys(map(short, working))))
