"""From a recipe to an approved package: golden set, thresholds, gate, export and approval."""
