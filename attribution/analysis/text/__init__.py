"""Reads text: its words, numbers, dates and names. What differs by language is data, in `lexicons/`."""
