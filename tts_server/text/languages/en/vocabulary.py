"""English word lists that several rules share: months, weekdays, and hints at where sentences start and stop."""

from tts_server.text.patterns import words

MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

SENTENCE_OPENERS = words(
    """A After All Also Although An And Another Any Are As At Because Before Both But By Call Can Come Could Did Do Does
    Don Each Even Every Everybody Everyone Everything Finally First For From Go Had Has Have He Her Here His How However
    I If In Instead Is It Its Just Later Let Many Maybe Meanwhile More Most My Neither Never Next No Nobody None Not
    Nothing Now On Once One Only Or Other Our Perhaps Please See She Should Since So Some Someone Sometimes Soon Still
    Such Take Thank Thanks That The Their Then There These They This Those Though To Today Try Turn Use Was We Well Were
    What When Where Which While Who Why With Would Yes Yet You Your"""
)
"""Words that are capitalised because they open a sentence, and hardly ever because they are a name."""

LINKING_WORDS = words(
    """a about after an and are as at be because before but by for from had has have her his if in into is its my near
    of on or our said so than that the their to was were when where which while who with your"""
)
"""Words that a sentence or a title hardly ever ends on."""
