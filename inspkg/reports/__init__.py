"""Files for people: the HTML report, and histories as spreadsheets."""
