"""`brevi replay`: `fixes` chooses the commits, `proving` replays them, and `contest` has agents make them."""
