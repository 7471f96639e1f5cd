"""Who may use the host's doors, and how far.

Here are agents' tokens and their permissions, browsers' passes, rate limits, idempotency keys, and the webhooks that
a token subscribes to. It may read runs and tasks, and changes neither.
"""
