"""Lasting Markdown memory for GitHub Copilot agents, and a guard that holds them to the rules."""

__version__ = "0.2.0"
__all__ = ["CallContext", "Memory", "Refusal", "ToolMemory", "__version__", "session_options"]

# Every hook imports this file, so the library loads only when one of its names is asked for.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.api import CallContext, Memory, Refusal, ToolMemory
    from tierkeep.hosts.copilot.sdk import session_options
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'tierkeep' has no attribute {name!r}")
        if name == "session_options":
            from tierkeep.hosts.copilot.sdk import session_options

            return session_options
        import tierkeep.api

        return getattr(tierkeep.api, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
