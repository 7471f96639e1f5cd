"""The one service layer behind every door."""
