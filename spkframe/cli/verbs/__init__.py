"""The commands other than a run. All load at every start, so slow imports wait inside them."""
