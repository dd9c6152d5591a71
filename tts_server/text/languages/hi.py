"""The words and grammar with which Hindi is spelled out.

Its grammar covers years in hundreds, the quarters and halves of the clock, and ordinals that inflect.
"""

from collections.abc import Iterator

from tts_server.text.languages.common.language import ClockTime, Language
from tts_server.text.languages.common.notation import FRACTION_SLASH, START
from tts_server.text.languages.common.table import NEAR, Cues, Table, currencies, entries
from tts_server.text.patterns import Match, any_of, followed_by
from tts_server.text.traced import Rule, rule, swap

_TABLE = Table(
    locale="hi",
    decimal_mark=".",
    points={".": "दशमलव"},
    # To `re`, a vowel sign is no letter.
    letter="[A-Za-z\u0900-\u0963]",
    minus="माइनस",
    plus="प्लस",
    sum_cues=Cues(after="कितना|कितने होते|बराबर"),
    absolute="मापांक {}",
    factorial=" फ़ैक्टोरियल",
    range_word="से",
    range_cues="लगभग|करीब|क़रीब",
    versus="-",
    score_cues="स्कोर",
    ratio=" अनुपात ",
    score_endings="से (?:जीत|हरा|हार)",
    ratio_cues=Cues(f"(?:अनुपात|पैमान|स्केल|रेशियो){NEAR}", f"{NEAR}(?:अनुपात|पैमान|स्केल|रेशियो)"),
    verse_cues="उत्पत्ति|भजन|मत्ती|मरकुस|लूका|यूहन्ना|रोमियों|गीता|सूरह",
    out_of="{scale} में से {score}",
    rating_cues=Cues(f"(?:रेटिंग|स्कोर){NEAR}", "अंक|नंबर|स्टार|सवाल|प्रश्न|रेटिंग"),
    fraction_cues=Cues(after="हिस्स|भाग|इंच"),
    fraction="{numerator} बटा {denominator}",
    power=" की घात {}",
    and_fraction=" सही ",
    months=("जनवरी", "फ़रवरी", "मार्च", "अप्रैल", "मई", "जून", "जुलाई", "अगस्त", "सितंबर", "अक्टूबर", "नवंबर", "दिसंबर"),
    date="{day} {month} {year}",
    date_cues="दिनांक|तारीख़?",
    expiry_cues=Cues(f"(?:कार्ड|एक्सपायर|वैध|समाप्ति){NEAR}", "तक (?:वैध|मान्य)"),
    time_cues="सुबह|दोपहर|शाम|रात",
    clock_cues=Cues("समय:?|आज|कल|अभी", r"पर|तक|[ap]\.?m\b"),
    duration_cues="हर|सिर्फ़?|केवल|लगभग|समय",
    time_suffixes="बजे",
    units=entries(
        """% = प्रतिशत; ° = डिग्री; °C, ° C = डिग्री सेल्सियस; °F, ° F = डिग्री फ़ारेनहाइट
        km, किमी, कि.मी., कि.मी = किलोमीटर; m, मी, मी. = मीटर; cm, सेमी, से.मी. = सेंटीमीटर; mm, मिमी, मि.मी. = मिलीमीटर
        km², km2 = वर्ग किलोमीटर; m², m2 = वर्ग मीटर; sq ft = वर्ग फ़ुट; ft = फ़ुट; l, L, ली. = लीटर; ml, मि.ली. = मिलीलीटर
        kg, किग्रा, कि.ग्रा. = किलोग्राम; g, gm, ग्रा. = ग्राम; mg, मिग्रा = मिलीग्राम; h, hr, hrs = घंटा/घंटे; min = मिनट
        s, sec = सेकंड; km/h, kmph, किमी/घंटा = किलोमीटर प्रति घंटा; W = वाट; kW = किलोवाट; MW = मेगावाट; V = वोल्ट
        kWh = किलोवाट घंटा; mAh = एमएएच; Hz = हर्ट्ज़; GHz = गीगाहर्ट्ज़; KB = केबी; MB = एमबी; GB = जीबी; TB = टीबी"""
    ),
    currencies=currencies(
        """₹, Rs, Rs., INR, रु, रु., रू., रुपए = रुपया/रुपये, पैसा/पैसे; $, US$, USD = डॉलर, सेंट; €, EUR = यूरो, सेंट
        £, GBP = पाउंड, पेंस; ¥, JPY = येन"""
    ),
    scales=entries(
        "k, K, हजार = हज़ार; lakh, L = लाख; crore, Cr, cr = करोड़; लाख करोड़ = लाख करोड़; हज़ार करोड़, हजार करोड़ = हज़ार करोड़"
        "; अरब = अरब; M = मिलियन; B, bn = बिलियन; ट्रिलियन = ट्रिलियन"
    ),
    per="प्रति",
    code_cues="OTP|PIN|PNR|ओटीपी|पिन|पिनकोड|कोड|पासवर्ड|पीएनआर|आधार|हेल्पलाइन|फ़?ोन|मोबाइल|आईडी|ID"
    "|(?:अंतिम|आख़?िरी) \\S+ अंक"
    "|(?:खाता|ऑर्डर|ट्रेन|गाड़ी|बुकिंग) (?:नंबर|संख्या)",
    labels="संस्करण|वर्ज़?न|नंबर|क्रमांक|ऑर्डर",
    series_labels="अध्याय|पृष्ठ|पेज|एपिसोड|भाग|चरण|पाठ|प्रश्न",
    repeat_cues="दोबारा|फिर से|एक बार फिर",
    cue_fillers="है|नंबर|संख्या",
    ordinal_endings=(
        "वां",
        "वाँ",
        "वा",
        "वीं",
        "वी",
        "वें",
        "वे",
        "ला",
        "ली",
        "ले",
        "रा",
        "री",
        "रे",
        "था",
        "थी",
        "थे",
        "ठा",
        "ठी",
        "ठे",
    ),
    star="स्टार",
    symbols=entries(
        """& = और; + = प्लस; = = बराबर; × = गुणा; * = गुणा; ÷ = भाग; ± = प्लस माइनस; ~, ≈ = लगभग; @ = ऐट
        < = लेस दैन; > = ग्रेटर दैन; ≤ = अधिकतम; ≥ = कम से कम; ≠ = बराबर नहीं; √ = वर्गमूल; ∞ = अनंत"""
    ),
    abbreviations=entries(
        "डॉ., डा., डॉ० = डॉक्टर; प्रो. = प्रोफ़ेसर; नं., नं० = नंबर; ई.पू., ई. पू. = ईसा पूर्व; 24x7, 24/7 = चौबीसों घंटे"
    ),
    before_numbers=entries("पृ. = पृष्ठ; सं. = संख्या; No., # = नंबर"),
)


_YEAR_CUES = rf"(?:सन्?|वर्ष|साल|फरवरी|सितम्बर|नवम्बर|दिसम्बर|अक्तूबर|{any_of(_TABLE.months)}),?"
_AFTER_A_YEAR = rf"(?: से [0-9]+)?(?: (?:में|से|तक|के|की|का|को|और|ई|ईस्वी)(?!{_TABLE.letter})(?! (?:अधिक|ज़?्यादा|कम))|[,)])"
_IRREGULAR_STEMS = {1: "पहल", 2: "दूसर", 3: "तीसर", 4: "चौथ", 6: "छठ"}
_FRACTIONS = {(1, 2): "आधा", (1, 3): "एक तिहाई", (2, 3): "दो तिहाई", (1, 4): "एक चौथाई", (3, 4): "तीन चौथाई"}


class Hindi(Language):
    """The grammar of Hindi numbers."""

    def own_rules(self) -> Iterator[Rule]:
        yield swap(r"(?<=[0-9])/-(?![0-9])", "", needs="/-")  # ₹500/-
        yield swap(r"(?<=[0-9] )ई\.", "ईस्वी", needs=r"ई\.")
        yield rule(rf"{START}(?<!/)([1-9][0-9]?) 1{FRACTION_SLASH}2(?![0-9])", needs=FRACTION_SLASH)(
            lambda match: self._and_a_half(int(match[1]))
        )

    def quantity(self, value: int, match: Match) -> str:
        if not (1100 <= value < 2000 and match[0].isdecimal()) or self.has_unit(match):
            return self.cardinal(value)
        if not (self.follows(match, _YEAR_CUES) or followed_by(match, _AFTER_A_YEAR) or not self.next_word(match)):
            return self.cardinal(value)
        century, year = divmod(value, 100)
        return f"{self.cardinal(century)} सौ {self.cardinal(year) if year else ''}".rstrip()

    def ordinal(self, value: int, ending: str, match: Match) -> str:
        vowel = ending[1]
        if value in _IRREGULAR_STEMS:
            return _IRREGULAR_STEMS[value] + vowel
        return f"{self.cardinal(value)}व{vowel}{'ँ' if vowel == 'ा' else 'ं'}"

    def time(self, clock: ClockTime, match: Match) -> str:
        hour, minute = clock
        if minute == 0:
            return f"{self.cardinal(hour)} बजे"
        if 1 <= hour <= 12 and minute == 30:
            return f"{self._and_a_half(hour)} बजे"
        return f"{self.cardinal(hour)} बजकर {self.cardinal(minute)} मिनट" + (" पर" if self._means_at(match) else "")

    def fraction(self, numerator: int, denominator: int, match: Match) -> str:
        return _FRACTIONS.get((numerator, denominator)) or super().fraction(numerator, denominator, match)

    def _means_at(self, match: Match) -> bool:
        """ "बजे" says "at" by itself, and "मिनट" does not."""
        return bool(match["suffix"]) and not followed_by(match, r" (?:से|तक|के|की|का|पर|है|हैं)|[।.,]|\Z")

    def _and_a_half(self, value: int) -> str:
        return {1: "डेढ़", 2: "ढाई"}.get(value) or f"साढ़े {self.cardinal(value)}"


VARIANTS = {"": Hindi(_TABLE)}
