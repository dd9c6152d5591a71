"""French words."""

from tts_server.text.languages.common.table import Gender, Table, currencies, entries
from tts_server.text.traced import words

TABLE = Table(
    locale="fr",
    decimal_mark=",",
    points={",": "virgule", ".": "point"},
    max_decimals_as_number=3,
    minus="moins",
    plus="plus",
    range_word="à",
    between=("entre", "et"),
    versus=" à ",
    score_cues="gagn|perd|battu|imposé|inclin|victoire|défaite|score",
    fraction="{numerator} {parts}",
    parts={2: "demi", 3: "tiers", 4: "quart/quarts"}
    | {
        denominator: f"{stem}ième/{stem}ièmes"
        for denominator, stem in enumerate(("cinqu", "six", "sept", "huit", "neuv", "dix"), 5)
    },
    power=" puissance {}",
    and_fraction=" et ",
    months=(
        "janvier", "février", "mars", "avril", "mai", "juin", "juillet", "août", "septembre", "octobre", "novembre",
        "décembre",
    ),
    date="{day} {month} {year}",
    date_cues="le|du|au|lundi|mardi|mercredi|jeudi|vendredi|samedi|dimanche",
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
    labels="numéro|commande|dossier|référence|facture|ticket|compte|page|chambre|salle|ligne|voie|quai|porte|article"
    "|chapitre|étape|touche|version|tapez|appuyez sur",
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
    symbols=entries(
        """& = et; + = plus; = = égale; × = fois; * = fois; ÷ = divisé par; ± = plus ou moins; ~, ≈ = environ
        @ = arobase; < = inférieur à; > = supérieur à; ≤ = au plus; ≥ = au moins; § = paragraphe; № = numéro"""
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
