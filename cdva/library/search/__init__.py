"""Searching the index for a query, and comparing it with the videos that come up."""
