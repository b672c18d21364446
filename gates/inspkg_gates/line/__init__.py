"""What comes back from the line: result logs, drift, trends and operators' verdicts."""
