"""How long what a person types may be. Kept free of pydantic, so that `brevi steer` starts quickly."""

MAX_STEERING_CHARS = 100_000
