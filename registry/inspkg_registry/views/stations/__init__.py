"""What the ledger says about one station, now and in the past."""
