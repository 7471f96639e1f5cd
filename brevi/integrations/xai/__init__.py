"""xAI: finding and checking the credential that Grok uses."""
