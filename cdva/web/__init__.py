"""Matches for people to see: the HTML report, the CSV table and the server. Only the server needs FastAPI."""
