"""Reports for people: HTML pages from templates, plots, text tables and CSV."""
