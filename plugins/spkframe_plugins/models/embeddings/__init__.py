"""Models of embeddings: vectors that each stand for a stretch of one voice."""
