"""Trend settings, Google Trends import and the text feed."""
