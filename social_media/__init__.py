"""The store's social media: its settings, the import of Google Trends exports, and the text of its posts."""
