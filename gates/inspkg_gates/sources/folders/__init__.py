"""Lists the labeled images in a folder, in the layouts that plants and public datasets use."""
