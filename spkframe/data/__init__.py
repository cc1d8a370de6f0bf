"""Recordings, corpora and lists, in the formats that people have them."""
