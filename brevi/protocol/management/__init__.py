"""The requests and answers of the management API and its sockets, for the dashboard and the command line."""
