"""The recogniser and its verbs."""
