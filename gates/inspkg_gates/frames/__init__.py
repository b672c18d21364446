"""The frame check: measure a frame, learn what golden frames are like, and compare the two."""
