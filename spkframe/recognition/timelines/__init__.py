"""Who spoke when: timelines of recordings and of live audio, and archives sorted by voice."""
