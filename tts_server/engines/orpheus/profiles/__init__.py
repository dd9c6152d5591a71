"""Profiles, which describe a model as data: `profile` has the types, `catalog` the known models, `choice` the rules."""
