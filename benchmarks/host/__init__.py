"""A load driver for the host. It plays workers, dashboards and API clients against a real `brevi serve` on loopback."""
