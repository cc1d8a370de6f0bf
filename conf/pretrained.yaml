# The recogniser of `spkframe new`. Its front-end names the model and the scorer.
frontend: campplus
# It degrades the corpus of `new --background`, and never the audio that is enrolled.
augment: rooms
