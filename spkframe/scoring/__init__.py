"""From a model's evidence to scores, thresholds, probabilities and error rates."""
