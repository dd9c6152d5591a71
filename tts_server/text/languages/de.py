"""The words and grammar with which German is spelled out.

Its grammar makes "ein" and the ordinals follow the gender of their noun, and the case of what comes before them.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from tts_server.text.languages.common.language import ClockTime, Language
from tts_server.text.languages.common.notation import START
from tts_server.text.languages.common.table import NEAR, Cues, Gender, Table, currencies, entries
from tts_server.text.patterns import Match, any_of, followed_by, preceded_by, words
from tts_server.text.traced import Rule, rule, swap

_MONTHS = (
    "Januar", "Februar", "März", "April", "Mai", "Juni", "Juli", "August", "September", "Oktober", "November",
    "Dezember",
)  # fmt: skip

_TABLE = Table(
    locale="de",
    decimal_mark=",",
    points={",": "Komma", ".": "Punkt"},
    minus="minus",
    plus="plus",
    sum_cues=Cues("was (?:ist|sind|ergibt)|wie ?viel (?:ist|sind|ergibt)|(?:be)?rechne", "ergibt|ist gleich"),
    absolute="Betrag von {}",
    factorial=" Fakultät",
    range_word="bis",
    change="auf",
    range_cues="von|etwa|circa|rund|Zeilen?|Verse?|Nummern|Jahren?|Bereich",
    between=("zwischen", "und"),
    versus=" zu ",
    score_cues=r"(?:gew[aoi]nn|verl[oi]|(?:be)?siegt|unterlag|schlug)\w*(?: (?:\w+ )?mit)?|(?:end|spiel|zwischen)stand"
    r"|(?:gew[aoi]nn|verl[oi]|siegt|endet|führ)\w*\D{0,25} mit|ergebnis:?|halbzeit|st(?:eht|and) es",
    score_endings="gewonnen|verloren|-?Sieg|-?Niederlage|geschlagen",
    ratio_cues=Cues(
        rf"\w*(?:ma(?:ß|ss)stab|verhältnis|verdünn|misch|modell|quote|chance|format|schlüssel|übersetz){NEAR}",
        rf"{NEAR}(?:ma(?:ß|ss)stab|verhältnis|verdünn|misch|modell|format)",
    ),
    verse_cues="Mose|Genesis|Exodus|Psalm|Jesaja|Matthäus|Markus|Lukas|Johannes|Römer|Korinther|Offenbarung|Sure",
    out_of="{score} von {scale}",
    rating_cues=Cues(rf"\w*(?:note|wertung|bewerte|punktzahl){NEAR}", "Punkte|Sterne|Fragen|Aufgaben|richtig"),
    fraction_cues=Cues(after=r"(?:de[rs]|aller|eine[rs]|(?:[ms]ein|ihr|unser|dies)e[rs]|vom|davon|Zoll|-?Takt)\b"),
    fraction="{numerator} {parts}",
    power=" hoch {}",
    and_fraction=" und ",
    months=_MONTHS,
    date="{day}. {month} {year}",
    date_cues="am|vom|zum|den|dem",
    expiry_cues=Cues(rf"\w*(?:gültig|gilt bis|ablauf|läuft|karte|haltbar){NEAR}"),
    time_cues="um|gegen",
    clock_cues=Cues(
        r"ab|bis|seit|vo[nr]|nach|ist(?: jetzt)?|heute|morgen|\w+tag|(?:\w*zeit|Abfahrt|Ankunft|Beginn):?",
        "nachts|früh",
    ),
    duration_cues=r"in|nach|für|alle|vor|von|um|nur|noch|etwa|circa|unter|über|bis|je"
    r"|(?:dauer|wart)\w*(?: Sie)?|\w*zeit",
    time_suffixes="Uhr|h",
    units=entries(
        """% = Prozent; ‰ = Promille; ° = Grad; °C, ° C = Grad Celsius; °F, ° F = Grad Fahrenheit
        km = Kilometer; m = Meter; cm = Zentimeter; mm = Millimeter; µm = Mikrometer; nm = Nanometer; ha = Hektar
        km², km2, qkm = Quadratkilometer; m², m2, qm = Quadratmeter; cm², cm2 = Quadratzentimeter
        m³, m3 = Kubikmeter; cm³, cm3, ccm = Kubikzentimeter; l, L = Liter; ml = Milliliter; cl = Zentiliter
        t = Tonne/Tonnen; kg = Kilogramm; g = Gramm; mg = Milligramm; µg = Mikrogramm
        h, Std., Std = Stunde/Stunden; min, Min., Min, min. = Minute/Minuten; s, Sek., Sek, sek = Sekunde/Sekunden
        ms = Millisekunde/Millisekunden; km/h, kmh = Kilometer pro Stunde; Stk., Stck. = Stück
        W = Watt; kW = Kilowatt; MW = Megawatt; GW = Gigawatt; V = Volt; kV = Kilovolt; dB = Dezibel
        kWh = Kilowattstunde/Kilowattstunden; MWh = Megawattstunde/Megawattstunden; mAh = Milliamperestunden
        Hz = Hertz; kHz = Kilohertz; MHz = Megahertz; GHz = Gigahertz; hPa = Hektopascal; kcal = Kilokalorien
        kB, KB = Kilobyte; MB = Megabyte; GB = Gigabyte; TB = Terabyte; Mbit, MBit = Megabit; Gbit, GBit = Gigabit
        ct, Ct., Ct = Cent; EL = Esslöffel; TL = Teelöffel"""
    ),
    currencies=currencies(
        """€, EUR = Euro, Cent; $ = Dollar, Cent; US$, USD, US-$ = US-Dollar, Cent; £, GBP = Pfund, Penny/Pence
        CHF, SFr. = Franken, Rappen; ¥, JPY = Yen; CNY = Yuan; ₹, INR = Rupie/Rupien; ₩, KRW = Won"""
    ),
    scales=entries(
        """Tsd., Tsd, k = Tausend; Mio., Mio, Mill., M = Million/Millionen; Mrd., Mrd, Mia. = Milliarde/Milliarden
        Bio. = Billion/Billionen"""
    ),
    price="{amount} {cents}",
    per="pro",
    code_cues=r"""\w*(?:code|kode|kennwort|passwort|postleitzahl|vorwahl|durchwahl|notruf|hotline)|PIN|TAN|PLZ|IBAN"""
    r"""|Telefon|Fax|Handy|(?!haus|zimmer|start)\w+-?nummer|endet auf|Endziffern?|wählen Sie(?: die)?""",
    labels=r"\w*(?:nummer|stra(?:ß|ss)e)|Bestellung|Auftrag|Rechnung|Ticket|Konto|Gleis|Zimmer|Raum|Seite|Kapitel|Platz|Linie|Teil|Folge"
    "|Artikel|Absatz|Paragraf|Schritt|Stufe|Klasse|Taste|Terminal|Halle|Band|Formel|Version|Option|Tag|Runde"
    "|(?:drücken|wählen) Sie(?: bitte)? die",
    series_labels="Kapitel|Seiten?|Folge|Episode|Staffel|Teil|Band|Abschnitt|Punkt|Ziffer|Schritt|Lektion|Frage|Folie|Runde|Titel|Track",
    articles="eine[mnr]?|der|die|das|de[mn]|im|am|zu[mr]|vom",
    repeat_cues="noch (?:ein)?mal|nochmals?|wiederhole|Wiederholung",
    cue_fillers="ist|lautet|war|die|der|Nummer",
    ordinal_endings=(".", "te", "ten", "ter", "tes", "tem", "ste", "sten", "ster", "stes", "stem"),
    monarchs={
        Gender.MASCULINE: """Alexander August Benedikt Charles Eduard Edward Felipe Ferdinand Franz Friedrich Georg
        George Gregor Gustaf Gustav Heinrich Johannes Joseph Karl Leo Leopold Ludwig Maximilian Napoleon Nikolaus Otto
        Paul Peter Philipp Pius Ramses Richard Wilhelm""",
        Gender.FEMININE: "Elisabeth Elizabeth Isabella Katharina Margrethe Maria",
    },
    genders={
        Gender.FEMININE: """-e -ung -heit -keit -schaft -ion -tät -ik -ur -ei -enz -anz -erin -entin -undin -ärztin -uhr
        -nacht -zeit -stadt -zahl -wahl -fahrt -frau -person -nachricht -mail -sms -datei -antwort -art -bahn -bank
        -hand -tür -wand -welt -liga -mutter -tochter -schwester -nummer -saison -schicht -schrift -kraft -pizza -cola
        -firma -kamera -app -box -mark -arbeit -form -sicht -gefahr -wurst -kugel -tafel -regel -million -frist""",
        Gender.NEUTER: """-chen -lein -ment -um -jahr -jahrhundert -jahrzehnt -mal -kind -haus -buch -spiel -tor -zimmer
        -stück -auto -paket -ticket -quartal -semester -kapitel -bild -land -glas -bett -gerät -konto -produkt -prozent
        -gramm -kilo -grad -pfund -watt -volt -byte -drittel -viertel -fünftel -sechstel -siebtel -achtel -neuntel
        -zehntel -ende -gebäude -finale -auge -fest -geschoss -werk -problem -angebot -team -hotel -rennen -treffen
        -ziel -wort -foto -video -bier -brot -paar -gebot -reich -konzert -modell ei -tausend""",
        Gender.MASCULINE: "-name -kunde -junge -kollege -experte -käse -kaffee -tee -see -kuchen -raum -baum -sprung",
    },
    not_nouns=words("sie ihnen ihr ihre ihren ihrem ihrer oder aber ohne gegen über unter neben hinter zwischen wieder")
    | {month.lower() for month in _MONTHS},
    star="Stern/Sterne",
    symbols=entries(
        """& = und; + = plus; = = gleich; × = mal; * = mal; ÷ = geteilt durch; ± = plus minus; ~, ≈ = etwa; @ = at
        < = kleiner als; > = größer als; ≤ = höchstens; ≥ = mindestens; § = Paragraf; §§ = Paragrafen; № = Nummer
        ≠ = ungleich; √ = Wurzel aus; ∞ = unendlich"""
    ),
    abbreviations=entries(
        """z. B. = zum Beispiel; d. h. = das heißt; u. a. = unter anderem; u. U. = unter Umständen; z. T. = zum Teil
        i. d. R. = in der Regel; u. v. m., uvm. = und vieles mehr; o. Ä., o. ä. = oder Ähnliches; v. a. = vor allem
        v. Chr. = vor Christus; n. Chr. = nach Christus; usw. = und so weiter; etc. = et cetera; ca. = circa
        bzw. = beziehungsweise; ggf., ggfs. = gegebenenfalls; evtl. = eventuell; vgl. = vergleiche
        bspw. = beispielsweise; u. Ä. = und Ähnliches; einschl. = einschließlich; Fa. = Firma
        inkl. = inklusive; exkl. = exklusive; zzgl. = zuzüglich; bzgl. = bezüglich; mind. = mindestens; mtl. = monatlich
        tägl. = täglich; geb. = geboren; gem. = gemäß; MwSt., MwSt = Mehrwertsteuer; Nr. = Nummer; Tel. = Telefon
        Dr. = Doktor; Prof. = Professor; Hr. = Herr; Hrn. = Herrn; Str. = Straße; Hbf., Hbf = Hauptbahnhof
        Jh., Jhd. = Jahrhundert; p. P. = pro Person; p. a. = pro Jahr; z. Zt., zzt. = zurzeit; vs. = versus
        Mo-Fr, Mo–Fr, Mo.-Fr., Mo.–Fr. = Montag bis Freitag; Mo-Sa, Mo–Sa, Mo.-Sa., Mo.–Sa. = Montag bis Samstag
        Feb., Febr. = Februar; Apr. = April; Aug. = August; Sep., Sept. = September; Okt. = Oktober; Nov. = November
        Dez. = Dezember"""
    ),
    before_numbers=entries(
        """S. = Seite; Abs. = Absatz; Art. = Artikel; Kap. = Kapitel; Abb. = Abbildung; Bd. = Band; Nr, # = Nummer
        max. = maximal; rd. = rund; Jan. = Januar"""
    ),
    before_names=entries("St. = Sankt"),
)


_MONTH = any_of(_MONTHS)
_ROUGHLY = (
    "(?: (?:etwa|circa|rund|nur|knapp|genau|fast|gut|mindestens|höchstens|maximal|über|unter|mehr als|weniger als))?"
)
# "In" and "an" can take either case. Before a number it is nearly always the dative.
_DATIVE = f"(?:ab|an|aus|bei|hinter|in|mit|nach|neben|seit|von|vor|zu|zwischen|innerhalb|während){_ROUGHLY}"
_ACCUSATIVE = (
    r"(?:durch|für|gegen|ohne|um|über|ha(?:be|ben|st|t|tte|tten)|gibt(?: es)?"
    rf"|(?:kost|dauer|brauch|benötig|wart|erhalt|bekomm|möcht)\w+(?: Sie)?)(?: noch)?{_ROUGHLY}"
)
_POSSESSIVE = "(?:k?ein|[mds]ein|ihr|unser|eue?r)"
_WEAK_EN = rf"am|im|vom|zum|zur|beim|de[mns]|bis|(?:{_POSSESSIVE}|dies|jed)e[mnr]|{_POSSESSIVE}es"
_WEAK_E = rf"die|das|ins|ans|aufs|fürs|{_POSSESSIVE}e|(?:dies|jed)es?"
_EARLIER_ORDINAL = r"(?: [0-9]{1,3}\.(?:,| und| oder| bis))*"
_NOMINATIVE_ENDINGS = {Gender.MASCULINE: "r", Gender.FEMININE: "", Gender.NEUTER: "s"}
_YEAR_CUES = rf"Jahre?s?|wurde|war|seit|anno|Anfang|Mitte|Ende|Frühjahr|Frühling|Sommer|Herbst|Winter|Baujahr|{_MONTH}"
_ADJECTIVE_AND_NOUN = re.compile(r"\S* (?!wurde|hatte|konnte|sollte|musste)[a-zäöüß]+e[nrms]? ([A-ZÄÖÜ]\w+)")


class German(Language):
    """The grammar of German numbers."""

    def own_rules(self) -> Iterator[Rule]:
        yield swap("(?<=[0-9])%(?=ig)", "prozent", needs="%ig")
        yield swap(r"(?<=[a-zäöüß]{2})str\.", "straße", needs=r"str\.")
        yield rule(rf"{START}([0-9]{{1,2}})\.([0-9]{{1,2}})\.(?![0-9])", needs=r"\.[0-9]")(self._day_and_month)
        yield swap(r"(?<=[0-9]\.)/(?=[0-9]{1,2}\. )", ", ", needs=r"\./")
        yield swap(
            rf"{START}([0-9][0-9.]*,[0-9]{{2}})-(?= ?(?:EUR|€)(?! ?[0-9]))", r"−\1", needs="[0-9]-"
        )  # in accounts
        yield swap(r"(?<=[0-9]\.) ?[-–] ?(?=[0-9]{1,2}\. )", " bis ", needs=r"\. ?[-–]")  # 3.–5. Mai
        yield rule(rf"{START}([1-9][0-9]{{0,2}})\.(?=[ ,)/]|\Z|{_MONTH})", needs=r"[0-9]\.")(self._dotted_ordinal)
        yield rule("(?<=[0-9a-z], )[0-9]{5}(?= [A-ZÄÖÜ])", needs="[0-9]{5}")(self._postcode)
        yield swap(r"(?<![\w.,])([0-9]{1,2}) ?x(?= [^0-9]|[.,]|\Z)", r"\1mal", needs="x")

    def finishing_rules(self) -> Iterator[Rule]:
        @rule(r"(?<![\w.,])([1-9][0-9]{0,5})(?:-(?=mal|fach|[a-zäöüß]+ig))?(?=[a-zäöüß]{2})", needs="[0-9]-?[a-z]")
        def first_half_of_a_word(match: Match) -> str:
            """As in "80er", "3-mal" and "18-jährig"."""
            style = "numbering-year" if followed_by(match, "er") else "cardinal-masculine"
            return self.spell(int(match[1]), style)

        yield swap("(?<=[0-9]) und (?=einhalb)", "", needs="einhalb")
        yield first_half_of_a_word

    def regional_spelling(self, spoken: str) -> str:
        return spoken.replace("ß", "ss") if self.table.locale == "de_CH" else spoken

    def quantity(self, value: int, match: Match) -> str:
        if 1100 <= value < 2000 and match[0].isdecimal() and self._is_year(match):
            return self.spell(value, "numbering-year")
        if value != 1 or preceded_by(match, "[A-Za-z]"):
            return self.cardinal(value)
        if followed_by(match, r" Uhr\b|-[A-Za-zÄÖÜäöü]|(?: bis [0-9]+)? ?mal\b"):
            return "ein"
        if not (noun := self._noun(match)):
            return self.cardinal(value)
        if followed_by(match, " bis "):
            return "ein"
        return "ein" + self._article_ending(self.gender(noun), match)

    def ordinal(self, value: int, ending: str, match: Match) -> str:
        return self.spell(value, "ordinal") + ending.partition("te")[2]

    def monarch(self, value: int, gender: Gender, match: Match) -> str:
        name = self.spell(value, "ordinal").capitalize()
        is_dative = self.follows(match, r"(?:von|mit|unter|bei|nach|zu|vor)(?: (?-i:[A-Z])\w+){1,3}")
        if is_dative:
            return f"{'der' if gender is Gender.FEMININE else 'dem'} {name}n"
        return f"{'die' if gender is Gender.FEMININE else 'der'} {name}"

    def time(self, clock: ClockTime, match: Match) -> str:
        hour = f"{self.spell(clock.hour, 'cardinal-masculine')} Uhr"
        return f"{hour} {self.cardinal(clock.minute)}" if clock.minute else hour

    def fraction(self, numerator: int, denominator: int, match: Match) -> str:
        if denominator > 2:
            return f"{self.spell(numerator, 'cardinal-masculine')} {self.parts(denominator)}"
        if match["mixed"] or not (noun := self._noun(match)):
            return "einhalb"
        gender = self.gender(noun)
        ending = self._article_ending(gender, match)
        return f"ein{ending} halbe{'n' if len(ending) == 2 else _NOMINATIVE_ENDINGS[gender]}"

    def parts(self, denominator: int) -> str:
        return re.sub("^ein(?=hundertste$|tausendste$)", "", self.spell(denominator, "ordinal")).capitalize() + "l"

    def _noun(self, match: Match) -> str:
        word = self.counted(match)
        if word[:1].isupper():
            return word
        phrase = _ADJECTIVE_AND_NOUN.match(match.string, match.start(), match.end() + 60)
        return phrase[1] if word and phrase and phrase[1].lower() not in self.table.not_nouns else ""

    def _is_year(self, match: Match) -> bool:
        if self.has_unit(match):
            return False
        return self.follows(match, rf"(?:{_YEAR_CUES})(?: [0-9]+ bis)?") or not self.counted(match)[:1].isupper()

    def _article_ending(self, gender: Gender, match: Match) -> str:
        if self.follows(match, _DATIVE) and not self.follows(match, "bis zu"):
            return "er" if gender is Gender.FEMININE else "em"
        if gender is Gender.FEMININE:
            return "e"
        is_a_measure = self.has_unit(match)  # "kostet ein Euro" is as usual as "einen"
        return "en" if gender is Gender.MASCULINE and self.follows(match, _ACCUSATIVE) and not is_a_measure else ""

    def _dotted_ordinal(self, match: Match) -> str | None:
        value = int(match[1])
        if not followed_by(match, r" ?[\w,)/]") and not self.follows(match, "am|vom|zum|de[mnr]"):
            return None  # The full stop ends the sentence.
        if preceded_by(match, "[0-9][:-]|[A-Za-z]") or self.follows(match, self.table.labels):
            return None
        if match.start() == 0 and not followed_by(match, rf" ?(?:{_MONTH}|bis|und|FC|Platz|Liga|Bundesliga|Stock)\b"):
            return self.spell(value, "ordinal") + "ns,"  # an item of a list
        return self.set_apart(match, self.spell(value, "ordinal") + self._adjective_ending(match))

    def _adjective_ending(self, match: Match) -> str:
        """What follows the "e" of "dritte"."""
        gender = self.gender(self.next_word(match))
        if self.follows(match, f"(?:{_WEAK_EN}){_EARLIER_ORDINAL}"):
            return "n"
        if self.follows(match, f"der{_EARLIER_ORDINAL}"):
            return (
                "n"
                if gender is Gender.FEMININE or self.follows(match, f"(?:{_DATIVE}|auf) der{_EARLIER_ORDINAL}")
                else ""
            )
        if self.follows(match, f"(?:{_WEAK_E}){_EARLIER_ORDINAL}"):
            return ""
        if self.follows(match, _DATIVE):
            return "r" if gender is Gender.FEMININE else "m"
        return _NOMINATIVE_ENDINGS[gender]

    def _day_and_month(self, match: Match) -> str | None:
        day, month = int(match[1]), int(match[2])
        # At the end of a sentence, the last stop need not be a date's: "Wir nutzen Version 3.1."
        is_date = followed_by(match, ".") or self.follows(match, rf"{self.table.date_cues}|ab|bis|seit|der|\w+tag,?")
        if self.is_labelled(match) or not (is_date and 1 <= day <= 31 and 1 <= month <= 12):
            return None
        return f"{day}. {_MONTHS[month - 1]}"

    def _postcode(self, match: Match) -> str | None:
        is_in_address = preceded_by(match, "[0-9][a-z]?, ") and not self.has_unit(match)
        return self.digits(match[0]) if is_in_address else None


# Elsewhere "Fr." is far more often Friday.
_SWISS = replace(_TABLE, locale="de_CH", currencies={**_TABLE.currencies, "Fr.": _TABLE.currencies["CHF"]})
VARIANTS = {"": German(_TABLE), "ch": German(_SWISS)}
