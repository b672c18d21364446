"""The API that the agents on line PCs call."""
