"""Small tools that know nothing about speech."""
