"""Lists the labeled images in a table, a folder or a labeling tool's export, and takes them in."""
