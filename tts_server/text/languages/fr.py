"""The words and grammar with which French is spelled out.

Its grammar covers "un" and "une", "premier", times such as 20 h 15, and phone numbers in pairs.
"""

from collections.abc import Iterator
from dataclasses import replace

from tts_server.text.languages.common.language import ClockTime, Romance
from tts_server.text.languages.common.notation import END, ROMAN, START, roman_value
from tts_server.text.languages.common.ranges import say_range
from tts_server.text.languages.common.table import NEAR, Cues, Gender, Table, currencies, entries
from tts_server.text.patterns import Match, followed_by, preceded_by, words
from tts_server.text.traced import Rule, rule, swap

_TABLE = Table(
    locale="fr",
    decimal_mark=",",
    points={",": "virgule", ".": "point"},
    max_decimals_as_number=3,
    minus="moins",
    plus="plus",
    sum_cues=Cues("combien (?:font|fait|vaut)|calculez?", "font|égale"),
    absolute="valeur absolue de {}",
    factorial=" factorielle",
    range_word="à",
    range_cues="de|environ|années|vers|lignes|numéros|articles",
    between=("entre", "et"),
    versus=" à ",
    score_cues="gagn|perd|battu|imposé|inclin|victoire|défaite|score",
    ratio=" pour ",
    ratio_cues=Cues(
        rf"(?:échelle|rapport\b|ratio|proportion|dilu|mélang|dos[aé]|maquette|chances?|format\b){NEAR}",
        rf"{NEAR}(?:échelle|(?:avec|dans) (?:de )?l['’]eau)",
    ),
    verse_cues="Genèse|Exode|Psaumes?|Ésaïe|Matthieu|Marc|Luc|Jean|Actes|Romains|Corinthiens|Apocalypse|sourate",
    out_of="{score} sur {scale}",
    rating_cues=Cues(rf"(?:not[ée]|moyenne|score|obtenu){NEAR}", "points|étoiles|questions|(?:bonnes )?réponses"),
    fraction_cues=Cues("les|aux", r"(?:d(?:es?|u)\b|d['’]|pouces?)(?! [0-9]| moyenne| cette année)"),
    fraction="{numerator} {parts}",
    parts={2: "demi", 3: "tiers", 4: "quart/quarts"},
    power=" puissance {}",
    and_fraction=" et ",
    months=(
        "janvier", "février", "mars", "avril", "mai", "juin", "juillet", "août", "septembre", "octobre", "novembre",
        "décembre",
    ),
    date="{day} {month} {year}",
    date_cues="le|du|au|lundi|mardi|mercredi|jeudi|vendredi|samedi|dimanche",
    expiry_cues=Cues(rf"(?:expir|valable|valid|carte){NEAR}"),
    clock_cues=Cues("à|vers|dès|avant|après|depuis|est|heure ?:?|demain", "du matin|de l['’]après"),
    duration_cues=r"en|dans|pendant|après|toutes les|environ|(?:moins|plus|bout|délai) de|(?:dur|attend)\w+ ?|temps ?",
    time_suffixes="heures?|h",
    units=entries(
        """% = pour cent; ‰ = pour mille; ° = degré/degrés; °C, ° C = degré Celsius/degrés Celsius
        °F, ° F = degré Fahrenheit/degrés Fahrenheit; km = kilomètre/kilomètres; m = mètre/mètres
        cm = centimètre/centimètres; mm = millimètre/millimètres; ha = hectare/hectares
        km², km2 = kilomètre carré/kilomètres carrés; m², m2 = mètre carré/mètres carrés
        cm², cm2 = centimètre carré/centimètres carrés; m³, m3 = mètre cube/mètres cubes
        cm³, cm3 = centimètre cube/centimètres cubes; l, L = litre/litres; cl, cL = centilitre/centilitres
        ml, mL = millilitre/millilitres; t = tonne/tonnes; kg = kilogramme/kilogrammes; g = gramme/grammes
        mg = milligramme/milligrammes; µg = microgramme/microgrammes; j = jour/jours; h = heure/heures
        min, mn = minute/minutes; s, sec = seconde/secondes; ms = milliseconde/millisecondes
        km/h = kilomètre par heure/kilomètres par heure; W = watt/watts; kW = kilowatt/kilowatts
        MW = mégawatt/mégawatts; GW = gigawatt/gigawatts; kWh = kilowattheure/kilowattheures; V = volt/volts
        MWh = mégawattheure/mégawattheures; mAh = milliampères-heures; dB = décibel/décibels; ch = cheval/chevaux
        Hz = hertz; kHz = kilohertz; MHz = mégahertz; GHz = gigahertz; kcal = kilocalorie/kilocalories
        ko, Ko = kilooctet/kilooctets; Mo = mégaoctet/mégaoctets; Go = gigaoctet/gigaoctets; To = téraoctet/téraoctets
        Mbit, Mb = mégabit/mégabits; Gbit = gigabit/gigabits; cts = centime/centimes"""
    ),
    currencies=currencies(
        """€, EUR = euro/euros, centime/centimes; $ = dollar/dollars, cent/cents; £, GBP = livre/livres, penny/pence
        US$, $ US, $US, USD = dollar américain/dollars américains, cent/cents
        $ CA, $CA, CAD = dollar canadien/dollars canadiens, cent/cents; CHF = franc/francs, centime/centimes
        ¥, JPY = yen/yens; CNY = yuan/yuans; ₹, INR = roupie/roupies; ₩, KRW = won/wons; FCFA = francs CFA"""
    ),
    scales=entries("k, K = mille; M, Mio = million/millions; Md, Mds, Mrd = milliard/milliards"),
    price="{amount} {cents}",
    of=" de | d['’]",
    per="par",
    plural_from=2,
    code_cues=r"code(?: (?!postal|de )\w+| de \w+| d['’]\w+)?|PIN|mot de passe|IBAN|téléphone|fax|se termin\w+ par"
    r"|numéro (?:de |d['’])(?!chambre|vol|rue)\w+|numéro client",
    labels="loi|décret|numéro|commande|dossier|référence|facture|ticket|compte|page|chambre|salle|ligne|voie|quai|porte|article"
    "|chapitre|étape|touche|version|tapez|appuyez sur",
    series_labels="chapitres?|pages?|épisode|saison|partie|tome|étape|leçon|question|diapositive|piste",
    articles="une?|le|la|du|au",
    repeat_cues="répète|encore une fois|[àa] nouveau",
    cue_fillers="est|le|numéro|suivant",
    ordinal_endings=(
        "er", "ers", "re", "res", "ère", "ères", "ere", "e", "es", "ème", "èmes", "eme", "è", "ième", "ièmes", "nd",
        "nde", "nds", "ndes", "ᵉ", "ᵉʳ", "ʳᵉ",
    ),
    monarchs={
        Gender.MASCULINE: """Albert Alexandre Baudouin Benoît Charles Clément Édouard Felipe François Frédéric George
        Georges Grégoire Guillaume Hassan Henri Jean Léon Léopold Louis Mohammed Napoléon Nicolas Paul Philippe Pie
        Pierre Ramsès Richard""",
        Gender.FEMININE: "Catherine Élisabeth Elisabeth Elizabeth Isabelle Marie",
    },
    genders={
        Gender.FEMININE: """-ion -té -ée -ette -elle -ence -ance -ure -ie -ise -ine -ière -euse -trice -ille -ade -ude
        -aison -esse -ante -ente -enne -onne -ande -che -ote -ite -ive -ace -asse -erre -ampe -otte -ole -ane
        heure minute seconde milliseconde nuit fois femme page place chambre table salle ligne pièce carte boîte voix
        dose tranche goutte pomme orange banane pizza photo vidéo image lettre langue classe école équipe étape course
        offre demande réponse facture victime médaille maison porte rue route zone marque paire part clé eau fleur
        couleur valeur erreur mère sœur dame nouvelle seule grande ferme plage étoile île cuillère étagère
        pause période visite livraison règle forme norme plainte perte victoire larme arme bombe coupe crêpe tarte""",
        Gender.MASCULINE: """million milliard billion avion camion lion champion pion lycée musée trophée comité côté
        été député invité traité comté incendie génie magazine domaine capitaine cimetière dimanche stade grade vote
        pilote site satellite espace verre kilowattheure mégawattheure symbole rôle contrôle""",
    },
    plural_endings=("s", "x"),
    not_nouns=words("elle elles une cette entre contre comme"),
    star="étoile/étoiles",
    symbols=entries(
        """& = et; + = plus; = = égale; × = fois; * = fois; ÷ = divisé par; ± = plus ou moins; ~, ≈ = environ
        @ = arobase; < = inférieur à; > = supérieur à; ≤ = au plus; ≥ = au moins; § = paragraphe; № = numéro
        ≠ = différent de; √ = racine carrée de; ∞ = infini"""
    ),
    abbreviations=entries(
        """Mme = Madame; Mmes = Mesdames; Mlle = Mademoiselle; etc. = et cetera; p. ex., par ex. = par exemple
        c.-à-d., c-à-d, càd = c'est-à-dire; av. J.-C. = avant Jésus-Christ; apr. J.-C., ap. J.-C. = après Jésus-Christ
        env. = environ; tél. = téléphone; svp, SVP, s.v.p. = s'il vous plaît
        rdv, RDV = rendez-vous; cf. = voir; TTC = toutes taxes comprises; appt = appartement
        n°, nº = numéro; N°, Nº = Numéro; bd, bd. = boulevard; Cie = compagnie; 24h/24, 24 h/24 = 24 heures sur 24
        7j/7, 7 j/7 = 7 jours sur 7; janv. = janvier; févr., fév. = février; avr. = avril; juil., juill. = juillet
        oct. = octobre; nov. = novembre; déc. = décembre"""
    ),
    before_numbers=entries(
        "p. = page; pp. = pages; art. = article; chap. = chapitre; vol. = volume; max. = maximum; # = numéro"
    ),
    before_names=entries(
        """M. = Monsieur; MM. = Messieurs; Dr, Dr. = Docteur; Pr, Pr. = Professeur; Me = Maître; Mgr = Monseigneur
        St = Saint; Ste = Sainte; av. = avenue"""
    ),
)  # fmt: skip


_TIME = rf"(?<!\w){START}([0-9]{{1,2}}) ?[hH] ?([0-5][0-9]){END}( ?(?:min|mn)\b)?"


class French(Romance):
    """The grammar of French numbers."""

    def own_rules(self) -> Iterator[Rule]:
        yield swap(r"(?<=[0-9r] )sept\.(?= [0-9]{4})", "septembre", needs=r"sept\.")
        yield swap(rf"{START}([0-9]+) ?€([0-9]{{2}})(?![0-9])", r"\1,\2 €", needs="€[0-9]")  # 3€20
        yield swap(r"(?<=\b1) (?=(?:er|ère)\b)", "", needs="1 [eè]r")  # 1 er
        yield rule(r"(?<=[0-9h]) ?[-–] ?(?=[0-9]{1,2} ?h(?![a-z]))", needs="[-–]")(self._between_times)
        yield rule(_TIME, needs="[0-9] ?[hH]")(self._time)
        yield rule(rf"\b({ROMAN})(e|ème|ᵉ|er|re|ère)\b", needs="[IVX][eèᵉr]")(self._roman_ordinal)
        yield swap(r"(?<![0-9.,])0(?=[0-9] ?h\b)", "", needs="0[0-9] ?h")  # 08h

    def finishing_rules(self) -> Iterator[Rule]:
        yield swap(r"(?<=\bune demi) (?=\w)", "-", needs="une demi ")

    def of(self, noun: str) -> str:
        return f"d'{noun}" if noun[0] in "aeéiouh" else f"de {noun}"

    def quantity(self, value: int, match: Match) -> str:
        if value == 1 and self.is_before_month(match):
            return "premier"
        is_year = 1000 < value < 2100 and match[0].isdecimal() and not self.next_word(match).endswith("s")
        if value % 10 != 1 or is_year:
            return self.cardinal(value)
        return self.gendered(value, "cardinal", self.gender(self.counted(match)))

    def ordinal(self, value: int, ending: str, match: Match) -> str:
        plural = "s" if ending.endswith("s") else ""
        if value == 2 and ending.startswith("nd"):
            return "seco" + ending
        gender = Gender.FEMININE if ending.rstrip("s").endswith(("re", "ʳᵉ")) else Gender.MASCULINE
        spoken = self.gendered(value, "ordinal", gender)
        # The library has an "et" in 81e and 101e too.
        return (spoken if 1 < value % 100 < 80 else spoken.replace("-et-unième", "-unième")) + plural

    def monarch(self, value: int, gender: Gender, match: Match) -> str:
        return self.gendered(1, "ordinal", gender) if value == 1 else self.cardinal(value)

    def code(self, written: str, match: Match) -> str:
        if len(written) == 10 and written[0] == "0":
            return ", ".join([self.code(written[start : start + 2], match) for start in range(0, 10, 2)])
        return self.cardinal(int(written)) if len(written) == 2 and written[0] != "0" else self.digits(written)

    def time(self, clock: ClockTime, match: Match) -> str:
        hour, minute = (self.gendered(part, "cardinal", Gender.FEMININE) for part in clock)
        hours = f"{hour} {'heures' if clock.hour > 1 else 'heure'}"
        return f"{hours} {minute}" if clock.minute else hours

    def fraction(self, numerator: int, denominator: int, match: Match) -> str:
        if denominator > 2:
            return super().fraction(numerator, denominator, match)
        return "demi" if match["mixed"] else f"{self.gendered(1, 'cardinal', self.gender(self.counted(match)))} demi"

    def parts(self, denominator: int) -> str:
        name = self.gendered(denominator, "ordinal", Gender.MASCULINE)
        return f"{name}/{name}s"

    def _between_times(self, match: Match) -> str | None:
        return say_range(self, match) if preceded_by(match, r"(?<![0-9])[0-9]{1,2}(?: ?h(?: ?[0-9]{2})?)?") else None

    def _time(self, match: Match) -> str:
        return self.time(ClockTime(int(match[1]), int(match[2])), match) + (" minutes" if match[3] else "")

    def _roman_ordinal(self, match: Match) -> str | None:
        is_a_word = match[0] in ("Ve", "Xe", "Ie", "Ire", "Ver") and not followed_by(match, " (?i:siècle|rép|arr)")
        return None if is_a_word else self.ordinal(roman_value(match[1]), match[2], match)


VARIANTS = {
    "": French(_TABLE),
    "be": French(replace(_TABLE, locale="fr_BE")),
    "ch": French(replace(_TABLE, locale="fr_CH")),
}
