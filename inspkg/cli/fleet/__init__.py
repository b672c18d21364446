"""Commands that manage the sites, and show what they run and have run."""
