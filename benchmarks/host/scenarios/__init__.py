"""The loads. Each scenario takes the `Sizes`, starts a host of its own, and returns its figures."""
