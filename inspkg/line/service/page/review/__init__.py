"""The queue of REVIEW parts, which wait on the station's disk for an operator's verdict."""
