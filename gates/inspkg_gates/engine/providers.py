"""Chooses an onnxruntime execution provider, and checks that it really runs the model."""

import onnxruntime

from inspkg_gates.errors import ProviderNotInstalled, ProviderNotUsed

CPU = "CPUExecutionProvider"
_SUFFIX = "ExecutionProvider"


def provider_named(name: str) -> str:
    """Return the full name of an installed provider, from a short name such as cuda."""
    available: list[str] = onnxruntime.get_available_providers()
    for provider in available:
        if name.casefold() in (provider.casefold(), short(provider).casefold()):
            return provider
    raise ProviderNotInstalled(short(name), [short(provider) for provider in available])


def short(provider: str) -> str:
    """Return the short name of a provider, such as CUDA."""
    return provider.removesuffix(_SUFFIX)


def ask_for_assignment(options: onnxruntime.SessionOptions) -> None:
    """Set the options that let `check_in_use` see which provider runs the model."""
    if hasattr(onnxruntime.InferenceSession, "get_provider_graph_assignment_info"):
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    else:  # Before 1.24, the only way to know is to forbid all nodes on the CPU.
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")


def check_in_use(session: onnxruntime.InferenceSession, provider: str) -> None:
    """Refuse a session in which the provider runs no part of the model.

    If a provider fails to start or supports no node, onnxruntime uses the CPU without a warning.
    """
    working = session.get_providers()
    if hasattr(session, "get_provider_graph_assignment_info"):
        working = [part.ep_name for part in session.get_provider_graph_assignment_info()]
    if provider not in working:
        raise ProviderNotUsed(short(provider), list(dict.fromkeys(map(short, working))))
