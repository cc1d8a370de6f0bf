"""Experiments: from a composed config to files, a report and MLflow."""
