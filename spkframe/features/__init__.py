"""From recordings to frames: front-ends, augmenters, shards, engines, splits and the cache."""
