"""Tests whether a model decides correctly: images, the runtime, tasks and the golden gate."""
