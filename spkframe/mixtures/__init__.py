"""The mixture that the papers' families share."""
