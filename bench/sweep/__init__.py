"""The wide sweep: many features on awkward inputs, each at two sizes."""
