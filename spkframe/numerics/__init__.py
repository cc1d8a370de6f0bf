"""Array mathematics. Nothing here knows of Hydra, MLflow or audio."""
