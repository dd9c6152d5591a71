"""German words."""

from tts_server.text.languages.common.table import Gender, Table, currencies, entries
from tts_server.text.traced import words

MONTHS = (
    "Januar", "Februar", "März", "April", "Mai", "Juni", "Juli", "August", "September", "Oktober", "November",
    "Dezember",
)  # fmt: skip

TABLE = Table(
    locale="de",
    decimal_mark=",",
    points={",": "Komma", ".": "Punkt"},
    minus="minus",
    plus="plus",
    range_word="bis",
    between=("zwischen", "und"),
    versus=" zu ",
    score_cues=r"(?:gew[aoi]nn|verl[oi]|(?:be)?siegt|unterlag|schlug)\w*(?: (?:\w+ )?mit)?|endstand|spielstand",
    fraction="{numerator} {parts}",
    parts=dict(enumerate(("Drittel", "Viertel", "Fünftel", "Sechstel", "Siebtel", "Achtel", "Neuntel", "Zehntel"), 3)),
    power=" hoch {}",
    and_fraction="",
    months=MONTHS,
    date="{day}. {month} {year}",
    date_cues="am|vom|zum|den|dem",
    time_cues="um|gegen",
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
        CHF, Fr., SFr. = Franken, Rappen; ¥, JPY = Yen; CNY = Yuan; ₹, INR = Rupie/Rupien; ₩, KRW = Won"""
    ),
    scales=entries(
        """Tsd., Tsd, k = Tausend; Mio., Mio, Mill., M = Million/Millionen; Mrd., Mrd, Mia. = Milliarde/Milliarden
        Bio. = Billion/Billionen"""
    ),
    price="{amount} {cents}",
    per="pro",
    code_cues=r"""\w*(?:code|kode|kennwort|passwort|postleitzahl|vorwahl|durchwahl|notruf|hotline)|PIN|TAN|PLZ|IBAN"""
    r"""|Telefon|Fax|Handy|(?!haus|zimmer|start)\w+-?nummer|endet auf|Endziffern?|wählen Sie(?: die)?""",
    labels="Nummer|Bestellung|Auftrag|Rechnung|Ticket|Konto|Gleis|Zimmer|Raum|Seite|Kapitel|Platz|Linie|Teil|Folge"
    "|Artikel|Absatz|Paragraf|Schritt|Stufe|Klasse|Taste|Terminal|Halle|Band|Formel|Version|Option|Tag|Runde"
    "|(?:drücken|wählen) Sie(?: bitte)? die",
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
    not_nouns=words("sie ihnen ihr ihre ihren ihrem ihrer") | {month.lower() for month in MONTHS},
    symbols=entries(
        """& = und; + = plus; = = gleich; × = mal; * = mal; ÷ = geteilt durch; ± = plus minus; ~, ≈ = etwa; @ = at
        < = kleiner als; > = größer als; ≤ = höchstens; ≥ = mindestens; § = Paragraf; §§ = Paragrafen; № = Nummer"""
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
