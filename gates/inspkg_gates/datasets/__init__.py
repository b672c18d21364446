"""Reads labeled images, groups them into parts, and finds what two sets share."""
