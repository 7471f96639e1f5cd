"""OpenAI: finding and checking the credential that Codex uses."""
