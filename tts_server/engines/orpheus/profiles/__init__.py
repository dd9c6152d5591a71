"""A model as data.

`profile` has the types, `catalog` and `relatives` the known models, and `custom` those of the config file.
`names` reads a model's name, `choice` picks the profile, and `cast` makes the voices that are on offer.
"""
