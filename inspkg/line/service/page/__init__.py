"""The operator's page, for a touch screen at the line.

`browser/` is what the browser gets, `locales/` has the translations, and `review/` keeps the
REVIEW parts. `routes.py` joins them to the service.
"""
