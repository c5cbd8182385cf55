"""Rendering reports: templates, CSS, plots and tables."""
