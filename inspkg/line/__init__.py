"""All that runs on a line PC. Nothing here imports SQL or needs a registry."""
