"""Reads where the defects really are: masks, and the files of labeling tools."""
