"""Cloudflare: the R2 bucket that evidence is published to."""
