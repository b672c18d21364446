"""onnxruntime's execution providers: choosing one, and making sure that it does the work."""

import onnxruntime

from inspkg_packager.base.errors import EnvironmentFailure
from inspkg_packager.base.text import listing

CPU = "CPUExecutionProvider"
_SUFFIX = "ExecutionProvider"


def provider_named(name: str) -> str:
    """From a short name such as cuda or openvino. It must be installed here."""
    available: list[str] = onnxruntime.get_available_providers()
    for provider in available:
        if name.casefold() in (provider.casefold(), short(provider).casefold()):
            return provider
    raise EnvironmentFailure(
        f"This onnxruntime has no provider {short(name)}, but {listing(map(short, available))}.",
        "Install a build that has it, such as onnxruntime-gpu or onnxruntime-openvino, or choose "
        "another with --provider (at a station: inspkg station provider).",
    )


def short(provider: str) -> str:
    return provider.removesuffix(_SUFFIX)


def ask_for_assignment(options: onnxruntime.SessionOptions) -> None:
    if hasattr(onnxruntime.InferenceSession, "get_provider_graph_assignment_info"):
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    else:  # Before 1.24, the only way to know is to forbid the CPU any node.
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")


def check_in_use(session: onnxruntime.InferenceSession, provider: str) -> None:
    """A provider that fails to start, or takes no node, leaves the CPU to it without a word."""
    working = session.get_providers()
    if hasattr(session, "get_provider_graph_assignment_info"):
        working = [part.ep_name for part in session.get_provider_graph_assignment_info()]
    if provider not in working:
        raise EnvironmentFailure(
            f"{short(provider)} runs no part of the model; onnxruntime fell back to "
            f"{listing(dict.fromkeys(map(short, working)))}.",
            "Check its drivers and libraries, or choose another provider.",
        )
