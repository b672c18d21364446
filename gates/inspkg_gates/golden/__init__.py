"""The golden set, and the gate's verdict on it."""
