"""Lays out charts. `templates/chart.html` draws every chart as plain SVG, which prints well."""
