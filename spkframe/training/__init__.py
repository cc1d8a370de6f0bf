"""From labelled frames to a recogniser."""
