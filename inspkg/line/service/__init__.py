"""The station service, for programs in any language, cameras, PLCs and operators.

`station_service.py` is the service itself. Each folder here is one way to reach it.
"""
