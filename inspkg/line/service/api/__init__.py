"""The service's calls over HTTP."""
