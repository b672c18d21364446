"""The files in a station's folder, with one module for each."""
