"""Commands that make, approve and describe packages."""
