"""What a package is: recipe, thresholds, keys, archive, verification and the station folder."""
