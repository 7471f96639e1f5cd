"""The host's HTTP and WebSocket doors: thin routes that read a request, call a service and write its answer.

`transport` accepts connections, and `doors` decides who may pass to which application: `management` for the operator,
or `v1` for agents and scripts. Those two do not import each other; what they share is in `http` and `origins`.
`oauth_relay` is the application of a separate process. Decisions about runs belong to `brevi.services`.
"""
