"""Outside services: the seams that the host speaks through, and a folder for each vendor behind them.

`connector.py`, `tracker.py` and `forges/` are the seams, and `registry.py` lists the connectors, which hand out the
other two. The other modules here are what vendors share. Services and the API import these, and never a vendor's
folder. Nothing here may touch the store or a service; a connector reaches the settings only through its
`ConnectorHost`.
"""
