"""The operator's door: the routes under /api that the command line and the dashboard call with the launch token.

`app` gathers the routes, a module for each subject; `sockets` has the dashboard's and the terminal's WebSockets, and
`pages` the dashboard's files. The routes by which a worker's supervisor asks for demand are in `workers` too. They all
call `brevi.services`, and never `v1`.
"""
