"""A model as data: `profile` has the types, and `catalog` the known models and the choice among them."""
