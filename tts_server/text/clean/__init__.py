"""Rewrites what is written into what is said."""
