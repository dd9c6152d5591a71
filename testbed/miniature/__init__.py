"""The miniature: a tiny Orpheus and SNAC that say a dozen sentences, and the scripts that made them."""
