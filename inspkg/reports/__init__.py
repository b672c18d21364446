"""Renders results for people: HTML reports, charts, spreadsheets and shared sentences."""
