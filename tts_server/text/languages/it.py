"""The words and grammar with which Italian is spelled out.

Its grammar covers "un", "uno", "una" and "un'", and ordinals written with a degree sign or in Roman numerals.
"""

import re
from collections.abc import Iterator

from tts_server.text.languages.common.language import ClockTime, Romance
from tts_server.text.languages.common.notation import ROMAN, START, roman_value
from tts_server.text.languages.common.table import NEAR, Cues, Gender, Table, currencies, entries
from tts_server.text.patterns import Match, followed_by, preceded_by, words
from tts_server.text.traced import Rule, rule, swap

_TABLE = Table(
    locale="it",
    decimal_mark=",",
    points={",": "virgola", ".": "punto"},
    max_decimals_as_number=2,
    minus="meno",
    plus="più",
    sum_cues=Cues("quanto fa|calcola", r"fa\b|è uguale"),
    absolute="valore assoluto di {}",
    factorial=" fattoriale",
    range_word="a",
    range_cues="d[ai]|circa|anni|versi|righe|numeri|articoli",
    between=("tra|fra", "e"),
    versus=" a ",
    score_cues="vin[tcs]|pers[oe]|batt[eu]|vittoria|sconfitt|punteggio|pareggi",
    ratio_cues=Cues(
        rf"(?:scala|rapporto|proporzion|dilui|miscel|mescol|modell|probabilità|formato){NEAR}",
        rf"{NEAR}(?:scala|(?:con|in) acqua)",
    ),
    verse_cues="Genesi|Esodo|Salm[oi]|Isaia|Matteo|Marco|Luca|Giovanni|Atti|Romani|Corinzi|Apocalisse|sura",
    out_of="{score} su {scale}",
    rating_cues=Cues(rf"(?:voto|votazione|punteggio|valutazione){NEAR}", "punti|stelle|domande|risposte"),
    fraction_cues=Cues("i", r"(?:di|de(?:l|ll[aeo]?|i|gli)|pollic[ei])\b(?! [0-9]| quest['’]anno)"),
    fraction="{numerator} {parts}",
    parts={2: "mezzo/mezzi"},
    power=" elevato a {}",
    and_fraction=" e ",
    months=(
        "gennaio", "febbraio", "marzo", "aprile", "maggio", "giugno", "luglio", "agosto", "settembre", "ottobre",
        "novembre", "dicembre",
    ),
    date="{day} {month} {year}",
    date_cues="il|del|dal|al|l['’]|lunedì|martedì|mercoledì|giovedì|venerdì|sabato|domenica",
    expiry_cues=Cues(rf"(?:scad|valid|carta){NEAR}"),
    clock_cues=Cues("l['’]|dell['’]|orario:?|ora:?|oggi|domani", "di notte|del (?:mattino|pomeriggio)"),
    duration_cues=r"in|per|ogni|dopo|tra|fra|entro|circa|solo|(?:meno|più) di|(?:dur|attend|aspett)\w+|tempo",
    time_cues="alle|dalle|delle|le|ore|d?all['’]",
    units=entries(
        """% = per cento; ‰ = per mille; ° = grado/gradi; °C, ºC, ° C = grado Celsius/gradi Celsius
        °F, ° F = grado Fahrenheit/gradi Fahrenheit; km, Km = chilometro/chilometri; m = metro/metri
        cm = centimetro/centimetri; mm = millimetro/millimetri
        km², km2, kmq = chilometro quadrato/chilometri quadrati; m², m2, mq = metro quadrato/metri quadrati
        cm², cm2 = centimetro quadrato/centimetri quadrati; m³, m3, mc = metro cubo/metri cubi
        cm³, cm3 = centimetro cubo/centimetri cubi; l, L = litro/litri; ml, mL = millilitro/millilitri
        cl = centilitro/centilitri; t = tonnellata/tonnellate; kg, Kg = chilogrammo/chilogrammi; g, gr = grammo/grammi
        mg = milligrammo/milligrammi; µg = microgrammo/microgrammi; gg = giorno/giorni; h = ora/ore
        min = minuto/minuti; s, sec = secondo/secondi; ms = millisecondo/millisecondi
        km/h = chilometro orario/chilometri orari; W = watt; kW = chilowatt; MW = megawatt; GW = gigawatt
        kWh = chilowattora; MWh = megawattora; mAh = milliampereora; V = volt; dB = decibel; CV = cavallo/cavalli
        Hz = hertz; kHz = chilohertz; MHz = megahertz; GHz = gigahertz; kcal = chilocaloria/chilocalorie
        kB, KB = kilobyte; MB = megabyte; GB = gigabyte; TB = terabyte; Mbps = megabit al secondo"""
    ),
    currencies=currencies(
        """€, EUR = euro, centesimo/centesimi; $, US$, USD = dollaro/dollari, centesimo/centesimi
        £, GBP = sterlina/sterline, penny/pence; CHF = franco/franchi, centesimo/centesimi; ¥, JPY = yen; CNY = yuan
        ₹, INR = rupia/rupie; ₩, KRW = won"""
    ),
    scales=entries("k, K = mila; M, mln, mln., Mln = milione/milioni; mld, mld., Mld = miliardo/miliardi"),
    price="{amount} e {coins}",
    of=" di ",
    per="al",
    code_cues=r"codice(?: di \w+| d['’]\w+| \w+)?|PIN|CAP|IBAN|password|telefono|fax|cellulare|interno|numero verde"
    r"|chiam\w+ (?:il|al|lo|allo)|(?:termina|finisce) con"
    r"|numero (?:di |d['’]|dell['’]|della )(?:ordine|conto|prenotazione|pratica|spedizione|carta|polizza|serie)",
    labels="legge|decreto|numero|ordine|pratica|prenotazione|fattura|conto|pagina|camera|stanza|sala|linea|binario|porta|canale"
    "|articolo|capitolo|passo|opzione|tasto|versione|volo|anno|prema|premi|digiti|formula",
    series_labels="capitol[oi]|pagin[ae]|episodio|puntata|stagione|parte|volume|passo|lezione|domanda|traccia",
    articles="un[oa]?|il|la|lo|(?:de|a|ne|da|su)l(?:l[ao])?",
    repeat_cues="ripeto|di nuovo|ancora una volta",
    cue_fillers="è|il|lo|numero|seguente",
    ordinal_endings=("º", "ª", "^", "^a", "esimo", "esima", "esimi", "esime"),
    monarchs={
        Gender.MASCULINE: """Alessandro Benedetto Bonifacio Carlo Clemente Edoardo Emanuele Enrico Federico Ferdinando
        Filippo Francesco Giorgio Giovanni Giulio Gregorio Guglielmo Innocenzo Leone Luigi Napoleone Paolo Pio Riccardo
        Sisto Umberto Urbano""",
        Gender.FEMININE: "Caterina Elisabetta Isabella Maria",
    },
    genders={
        Gender.FEMININE: """-a -à -zione -sione -gione -trice -udine notte classe chiave nave parte rete voce luce madre
        moglie torre frase fase serie specie legge canzone immagine opinione riunione carne arte chiamate dose mano foto
        moto auto mail email crisi""",
        Gender.MASCULINE: """problema sistema programma tema clima pianeta poeta cinema schema diploma papa giga mega
        chilowattora megawattora""",
    },
    not_nouns=words(
        """a ad ai al alla alle allo all anche che ci con da dai dal dalla dall degli dei del della delle dello dell
        di e è ed era fra gli ha hanno i il in l la le lo ma nei nel nella nell non o oppure per più se si sono su
        sui sul sulla tra un una meno contro sarà sotto sopra oggi ieri domani verso dopo fino durante mentre quando"""
    ),
    star="stella/stelle",
    symbols=entries(
        """& = e; + = più; = = uguale a; × = per; * = per; ÷ = diviso; ± = più o meno; ~, ≈ = circa; @ = chiocciola
        < = minore di; > = maggiore di; ≤ = al massimo; ≥ = almeno; § = paragrafo; № = numero
        ≠ = diverso da; √ = radice quadrata di; ∞ = infinito"""
    ),
    abbreviations=entries(
        """sig.ra = signora; sig.na = signorina; sigg. = signori; dott.ssa = dottoressa; prof.ssa = professoressa
        avv. = avvocato; ing. = ingegner; ecc., etc. = eccetera; ad es. = ad esempio; p. es., per es. = per esempio
        ca. = circa; tel. = telefono; cell. = cellulare; pag. = pagina; pagg. = pagine; n°, nº, N° = numero
        a. C. = avanti Cristo; d. C. = dopo Cristo; p.zza, p.za = piazza; v.le = viale; c.so = corso
        cfr. = confronta; gent.mo = gentilissimo; gent.ma = gentilissima
        24/7, h24 = 24 ore su 24; genn. = gennaio; feb., febbr. = febbraio; apr. = aprile; ott. = ottobre
        nov. = novembre; dic. = dicembre"""
    ),
    before_numbers=entries(
        """n., N., nr., # = numero; p. = pagina; art. = articolo; cap. = capitolo; vol. = volume; max = massimo
        gen. = gennaio; sett. = settembre"""
    ),
    before_names=entries("sig. = signor; dott., dr. = dottor; prof. = professor; on. = onorevole"),
)  # fmt: skip


_TAKES_UNO = re.compile("s[^aeiouàèéìòù]|z|gn|ps|pn|x|y")
_SINGULAR_ARTICLE = "il|al|del|dal|nel|sul|col|un|lo|suo|mio|tuo|loro|nostro|(?:al|del|dal|nel|sul)?l['’]"
_LAST_VOWELS = {"ª": "a", "^": "a", "º": "o"}


class Italian(Romance):
    """The grammar of Italian numbers."""

    def own_rules(self) -> Iterator[Rule]:
        yield swap(r"(?<= )['’‘](?=[0-9]{2,3}(?![0-9'’]))", "", needs="['’‘][0-9]")  # gli anni '80
        yield rule(rf"\b{ROMAN}(?= (?:e {ROMAN} )?sec(?:ol[oi]\b|\.))|(?<=secolo ){ROMAN}\b", needs="sec")(
            lambda match: self.gendered(roman_value(match[0]), "ordinal", Gender.MASCULINE)
        )
        yield rule(rf"{START}([0-9]{{1,3}})°(?! ?[CF]\b|[0-9])", needs="°")(self._degree_sign_for_ordinal)
        yield rule(rf"{START}([0-9]{{1,3}})a(?= [a-z]{{3}})", needs="[0-9]a")(self._a_for_ordinal)
        yield rule(r"(?<=[0-9]),(?=[0-5][0-9](?![0-9]))", needs=",[0-5]")(self._comma_in_a_time)

    def finishing_rules(self) -> Iterator[Rule]:
        @rule(rf"{START}(?<![A-Za-z])1(?= [aeiou]) ", needs="1 [aeiou]")
        def elided_one(match: Match) -> str | None:
            return "un'" if self.gender(self.counted(match)) is Gender.FEMININE else None

        yield elided_one
        yield rule(rf"{START}([1-9][0-9]{{0,2}}) ?mila\b", needs="mila")(
            lambda match: self.cardinal(int(match[1]) * 1000)
        )

    def of(self, noun: str) -> str:
        return f"di {noun}"

    def quantity(self, value: int, match: Match) -> str:
        noun = self.counted(match).lower() if value % 10 == 1 else ""
        if value != 1:
            is_shortened = value < 100 and noun == "anni"
            return self.gendered(value, "cardinal", Gender.MASCULINE) if is_shortened else self.cardinal(value)
        if self.is_before_month(match):
            return "uno" if preceded_by(match, "['’]") else "primo"
        if self.gender(noun) is Gender.FEMININE or (not noun and self.follows(match, "d?all['’]")):
            return "una"
        return "un" if noun and not _TAKES_UNO.match(noun) else "uno"

    def ordinal(self, value: int, ending: str, match: Match) -> str:
        return self.gendered(value, "ordinal", Gender.MASCULINE)[:-1] + _LAST_VOWELS.get(ending, ending[-1])

    def time(self, clock: ClockTime, match: Match) -> str:
        hour = "una" if clock.hour == 1 else self.cardinal(clock.hour)
        return f"{hour} e {self.cardinal(clock.minute)}" if clock.minute else hour

    def fraction(self, numerator: int, denominator: int, match: Match) -> str:
        if denominator == 2 and (match["mixed"] or self.counted(match)):
            return "mezza" if self.gender(self.counted(match)) is Gender.FEMININE else "mezzo"
        return super().fraction(numerator, denominator, match)

    def is_a_choice(self, match: Match) -> bool:
        return followed_by(match, r" (?:ore|persone|volte|settimane|euro|(?!d|pollici|punti)[a-z]{3,}i)\b")

    def parts(self, denominator: int) -> str:
        name = self.gendered(denominator, "ordinal", Gender.MASCULINE)
        return f"{name}/{name[:-1]}i"

    def _degree_sign_for_ordinal(self, match: Match) -> str | None:
        if self.follows(match, "la|alla|della|nella|dalla|sua"):
            return f"{match[1]}ª"
        is_ordinal = self.follows(match, _SINGULAR_ARTICLE) or self.counted(match) not in ("", "gradi", "circa")
        is_temperature = self.follows(match, "[-−]|i|ai|dei|sui|di|a") and not self.is_before_month(match)
        return f"{match[1]}º" if is_ordinal and not is_temperature else None

    def _a_for_ordinal(self, match: Match) -> str | None:
        return f"{match[1]}ª" if self.follows(match, "la|alla|della|nella|dalla|sua|in") else None

    def _comma_in_a_time(self, match: Match) -> str | None:
        is_time = self.follows(match, "(?:alle|dalle|ore) [0-2]?[0-9]") and not followed_by(match, rf".. ?{self.unit}")
        return ":" if is_time else None


VARIANTS = {"": Italian(_TABLE)}
