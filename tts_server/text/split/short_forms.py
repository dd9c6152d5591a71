"""Words that are written with a full stop or an exclamation mark of their own, by language."""

from tts_server.text.languages.en.abbreviations import TITLES, UNAMBIGUOUS
from tts_server.text.traced import words

NEVER_LAST = (frozenset(TITLES) - {"Dr"}) | words(
    """Ms MR MRS MESSRS PROF CAPT mr mrs e.g E.g i.e I.e vs Vs VS cf viz Mme Mlle MM Sra Srta Sres Dña Ud Uds Sig Dott
    Hr Frl bzw ggf vgl z.B डॉ प्रो श्री"""
)
"""In any language, a sentence goes on after these."""
NEVER_LAST_IN = {
    "de": words("Abb Abs Bd Dipl Dr Ing Kap Nr Prof Str Tel bspw ca evtl exkl geb gem inkl lt mind rd sog zzgl"),
    "es": words("Av Avda Dr Dra Ing Lic Prof Profa Sr Sta Sto aprox art av cap ej ext núm pág págs tel"),
    "fr": words("Dr Mgr Pr av bd chap env tél"),
    "hi": words("Rs रु सं पृ ए बी सी डी एफ जी एच जे के एल एम एन पी आर एस टी यू वी"),
    "it": words("Arch Avv Dr Geom Ing On Prof Rag Sigg art avv ca cfr dott es ing on pag pagg prof sig tel"),
}

SHORT_FORMS = frozenset(UNAMBIGUOUS) | words(
    """Dr St Rd Ave Blvd Ln No Nos no Fig fig Vol vol Ch ch Sec pp Apt Ste Ext ext Tel Co Bros ca est max min sq fl
    Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec Mon Tue Tues Wed Thu Thur Thurs Fri Sat Sun al
    ft yd mi lb lbs oz pt qt gal tsp tbsp Tbsp hr hrs mins sec secs yr yrs mo wk kg km cm mm mph
    &c abbr acct addr adj admin alt amt apt asst ave blvd bldg cal co corp ct dec deg dept diam dist div doz dr ea ed
    eq equiv feb hwy inc intl jan jr jul ln ltd med mfg mgmt mgr mos msg mt natl nov num oct orig pcs pg pkg pkt pl
    prev prof pts rd recd ref reg req resp rm sept sr st std ste tbs tel temp thurs tues ver viz wks wt yds aug apr"""
)
"""After these, the next word tells whether the sentence goes on."""
SHORT_FORMS_IN = {
    "de": words("Art Chr Dez Fr Mio Min Mrd Mär Okt Std Stk Tsd max"),
    "es": words("abr ago dic ene"),
    "fr": words("art avr déc ex févr janv juil"),
    "hi": words("कि.मी कि.ग्रा से.मी"),
    "it": words("dic ecc gen ott"),
}


EXCLAIMED = words("Ah Aha Alack Alas Eh Ha Hark Jeopardy Lo O Oh Oklahoma Oliver Panic Pooh Wham Yahoo Yum")
"""Cries and names after whose mark a sentence often goes on."""
