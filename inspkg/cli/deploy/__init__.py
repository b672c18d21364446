"""Commands that change what a site runs."""
