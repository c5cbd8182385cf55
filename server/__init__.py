"""The FastAPI app and its web page."""
