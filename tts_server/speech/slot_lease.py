# The slot is kept this long for the next sentence, so that a turn does not queue again at each.
LINGER = 0.5
