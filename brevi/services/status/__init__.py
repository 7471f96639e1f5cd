"""How the whole host stands, for `brevi status`, Prometheus and autoscalers.

It reads every service, and changes none.
"""
