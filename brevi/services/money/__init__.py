"""What runs may spend, and what they have spent: the budgets, and the ledger behind the usage page.

It may touch the store and the settings, and changes no run.
"""
