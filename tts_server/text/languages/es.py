"""The words and grammar with which Spanish is spelled out.

Its grammar covers "uno", "un" and "una", the feminine hundreds, and the marks and money of each region.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from tts_server.text.languages.common.language import ClockTime, Romance
from tts_server.text.languages.common.notation import END, ROMAN, START, roman_value
from tts_server.text.languages.common.table import NEAR, Cues, Gender, Table, currencies, entries
from tts_server.text.patterns import Match, any_of, followed_by, preceded_by, words
from tts_server.text.traced import Rule, rule, swap

_TABLE = Table(
    locale="es",
    decimal_mark=",",
    points={",": "coma", ".": "punto"},
    max_decimals_as_number=2,
    minus="menos",
    plus="más",
    sum_cues=Cues("cuánto (?:es|son|da)|calcul[ae]", "es igual"),
    absolute="valor absoluto de {}",
    factorial=" factorial",
    range_word="a",
    range_cues="de|desde|un[oa]s|años|versos|números|artículos",
    between=("entre", "y"),
    versus=" a ",
    score_cues="gan[óaé]|perd|venci|derrot|victoria|marcador|empat",
    ratio_cues=Cues(
        rf"(?:escala|proporci|relación|razón|ratio|dilu|mezcl|maqueta|probabilidad|formato){NEAR}",
        rf"{NEAR}(?:escala|proporci|con agua)",
    ),
    verse_cues="Génesis|Éxodo|Salmos?|Isaías|Mateo|Marcos|Lucas|Juan|Hechos|Romanos|Corintios|Apocalipsis|sura",
    out_of="{score} sobre {scale}",
    rating_cues=Cues(
        rf"(?:nota\b|puntuaci|calific|valoraci|sac[óéa]\b){NEAR}", "puntos|estrellas|preguntas|respuestas|aciertos"
    ),
    fraction_cues=Cues(after=r"(?:del?|partes?|pulgadas?)\b(?! [0-9]| las [0-9]| este año)"),
    fraction="{numerator} {parts}",
    parts={
        denominator: f"{part}/{part}s"
        for denominator, part in enumerate(
            ("medio", "tercio", "cuarto", "quinto", "sexto", "séptimo", "octavo", "noveno", "décimo"), 2
        )
    },
    power=" elevado a {}",
    and_fraction=" y ",
    months=(
        "enero", "febrero", "marzo", "abril", "mayo", "junio", "julio", "agosto", "septiembre", "octubre", "noviembre",
        "diciembre",
    ),
    date="{day} de {month} de {year}",
    date_cues="el|del|al|día|lunes|martes|miércoles|jueves|viernes|sábado|domingo",
    expiry_cues=Cues(rf"(?:caduc|venc|expir|válid|vigen|tarjeta){NEAR}"),
    time_cues="las|a la",
    clock_cues=Cues("la|horas?:?|hoy|mañana", r"[ap]\.? ?m\b|de la (?:tarde|mañana|madrugada)"),
    duration_cues=r"en|cada|durante|por|tras|hace|unos|s[oó]lo|(?:menos|más|después) de|(?:dur|esper|tard)\w+|tiempo",
    time_suffixes=r"horas|hrs\.?|hs\.?|h",
    units=entries(
        """% = por ciento; ‰ = por mil; ° = grado/grados; °C, ºC, ° C = grado Celsius/grados Celsius
        °F, ºF, ° F = grado Fahrenheit/grados Fahrenheit; km = kilómetro/kilómetros; m = metro/metros
        cm = centímetro/centímetros; mm = milímetro/milímetros
        km², km2 = kilómetro cuadrado/kilómetros cuadrados; m², m2 = metro cuadrado/metros cuadrados
        cm², cm2 = centímetro cuadrado/centímetros cuadrados; m³, m3 = metro cúbico/metros cúbicos
        cm³, cm3 = centímetro cúbico/centímetros cúbicos; l, L = litro/litros; ml, mL = mililitro/mililitros
        cl = centilitro/centilitros; t = tonelada/toneladas; kg = kilogramo/kilogramos; g, gr = gramo/gramos
        mg = miligramo/miligramos; µg = microgramo/microgramos; h, hrs, hs = hora/horas; min = minuto/minutos
        s, seg = segundo/segundos; ms = milisegundo/milisegundos; km/h = kilómetro por hora/kilómetros por hora
        W = vatio/vatios; kW = kilovatio/kilovatios; MW = megavatio/megavatios; GW = gigavatio/gigavatios
        kWh = kilovatio hora/kilovatios hora; MWh = megavatio hora/megavatios hora; mAh = miliamperios hora
        V = voltio/voltios; dB = decibelio/decibelios; CV = caballo/caballos; kcal = kilocaloría/kilocalorías
        Hz = hercio/hercios; kHz = kilohercios; MHz = megahercios; GHz = gigahercios; kB, KB = kilobyte/kilobytes
        MB = megabyte/megabytes; GB = gigabyte/gigabytes; TB = terabyte/terabytes; Mbps = megabits por segundo"""
    ),
    currencies=currencies(
        """€, EUR = euro/euros, céntimo/céntimos; $, US$, U$S, USD = dólar/dólares, centavo/centavos
        £, GBP = libra/libras, penique/peniques; MXN, MX$, ARS, COP, CLP = peso/pesos, centavo/centavos
        S/, PEN = sol/soles, céntimo/céntimos; CHF = franco/francos, céntimo/céntimos; ¥, JPY = yen/yenes
        CNY = yuan/yuanes; ₹, INR = rupia/rupias; ₩, KRW = won/wones"""
    ),
    scales=entries("k, K = mil; M, mill. = millón/millones; bill. = billón/billones"),
    price="{amount} con {coins}",
    of=" de ",
    per="por",
    code_cues=r"(?:código|clave|contraseña)(?: de \w+| postal| secret[oa]| PIN)?|PIN|NIP|CP|C\.P|IBAN|DNI|teléfono"
    r"|fax|móvil|celular|extensión|ll[aá]m\w+ al|mar[cq]\w+ el|termina(?:d[ao])? en"
    r"|número de (?:pedido|cuenta|reserva|cliente|seguimiento|referencia|tarjeta|póliza|orden|confirmación|guía)",
    labels="ley|decreto|número|pedido|reserva|referencia|factura|cuenta|folio|página|habitación|sala|línea|vía|andén|puerta|canal"
    "|artículo|capítulo|paso|opción|tecla|versión|vuelo|año|día|pulse|marque|presione",
    series_labels="capítulos?|páginas?|episodio|temporada|parte|tomo|paso|lección|pregunta|diapositiva|pista",
    articles="una?|el|la|del|al",
    repeat_cues="repito|de nuevo|otra vez|nuevamente",
    cue_fillers="es|el|la|número|siguiente",
    ordinal_endings=(
        "º", ".º", "ª", ".ª", "os", ".os", "as", ".as", "er", ".er", "ᵉʳ", ".ᵉʳ", "ero", "era", "ro", "ra", "do", "da",
        "to", "ta", "mo", "ma", "vo", "va", "no", "na",
    ),
    monarchs={
        Gender.MASCULINE: """Alejandro Alfonso Benedicto Carlos Eduardo Enrique Federico Felipe Fernando Francisco
        Gregorio Guillermo Jaime Jorge Juan León Luis Mohamed Napoleón Pablo Pedro Pío Ramsés Ricardo""",
        Gender.FEMININE: "Catalina Isabel Juana Margarita María",
    },
    genders={
        Gender.FEMININE: """-a -ción -ciones -sión -siones -xión -xiones -dad -tad -tud -umbre -triz -trices vez veces
        mujer noche tarde parte clase calle gente llave nave torre frase fuente muerte madre serie especie fase base
        carne sede red ley flor imagen imágenes razón razones reunión reuniones región regiones opinión opiniones
        voz voces luz luces cruz nuez nueces mano foto moto señal cárcel sucursal catedral pared orden órdenes ave""",
        Gender.MASCULINE: """día mapa problema sistema programa tema idioma clima planeta poema esquema síntoma drama
        diploma tranvía turista periodista atleta policía mega giga""",
    },
    plural_endings=("s", "es"),
    not_nouns=words(
        """a al ante aunque bajo como con contra cuando de del desde donde e el ella ellas ellos en entre era eran es
        esa esas ese esos esta está están estas este estos fue fueron ha hacia han hasta hay la las le les lo los más me
        menos mientras mis ni no nos o para pero por porque que se según será si sin sobre son su sus también te tras
        tiene tus u un una unas unos y ya"""
    ),
    star="estrella/estrellas",
    symbols=entries(
        """& = y; + = más; = = igual a; × = por; * = por; ÷ = entre; ± = más o menos; ~, ≈ = aproximadamente
        @ = arroba; < = menor que; > = mayor que; ≤ = como máximo; ≥ = como mínimo; § = párrafo; № = número
        ≠ = distinto de; √ = raíz cuadrada de; ∞ = infinito"""
    ),
    abbreviations=entries(
        """Sr. = señor; Sra. = señora; Srta. = señorita; Sres. = señores; Dr. = doctor; Dra. = doctora; Dña. = doña
        Prof. = profesor; Lic. = licenciado; Ing. = ingeniero; Ud., Vd. = usted; Uds., Vds. = ustedes
        EE. UU., EEUU = Estados Unidos; etc. = etcétera; p. ej. = por ejemplo; aprox. = aproximadamente
        avda., Av. = avenida; núm., n.º, nº, n° = número; N.º, Nº, N° = Número; pág. = página; págs. = páginas
        tel., tfno., tlf. = teléfono; dpto., depto. = departamento; dcha. = derecha; izq., izda. = izquierda
        a. C. = antes de Cristo; d. C. = después de Cristo; máx. = máximo; mín. = mínimo; s/n = sin número
        ene. = enero; feb. = febrero; abr. = abril; ago. = agosto; sept. = septiembre; oct. = octubre
        nov. = noviembre; dic. = diciembre"""
    ),
    before_numbers=entries(
        "p. = página; art. = artículo; cap. = capítulo; vol. = volumen; ext. = extensión; # = número"
    ),
    before_names=entries("Sta. = Santa; Sto. = Santo; C/, c/ = calle"),
)  # fmt: skip


_THOUSANDS_OF = re.compile(r" mil (\w+)")
_CENTURY = rf"(?:(?<=[Ss]iglo )|(?<=[Ss]iglos )|(?<=[IVX] y )|(?<=[IVX] al )){ROMAN}\b"
_PHONE_NUMBER = r"(?<![0-9.,])(?<![0-9] )[6-9][0-9]{2}(?: [0-9]{3}){2}(?<!000)(?![ .,]?[0-9])"
_YEAR_CUES = f"en|desde|hasta|{any_of(_TABLE.months)} del?"
_HALF_OF_DAY = r" ?([apAP])\.? ?[mM]\b"


class Spanish(Romance):
    """The grammar of Spanish numbers."""

    def own_rules(self) -> Iterator[Rule]:
        yield rule(_CENTURY, needs="[Ss]iglo")(lambda match: self.cardinal(roman_value(match[0])))
        yield rule(rf"{START}([1-9]|10)\.?°(?= [^\W\d])", needs="°")(self._degree_sign_for_ordinal)
        yield rule(r"(?<=[0-9])º", needs="º")(self._ordinal_sign_for_degree)
        yield rule(rf"(?<=[0-9]){_HALF_OF_DAY}(?:\.(?=.))?", needs=_HALF_OF_DAY)(lambda match: f" {match[1].upper()}M")
        yield rule(_PHONE_NUMBER, needs="[0-9] [0-9]")(self._phone_number)
        yield rule(rf"{START}[1-9][0-9]{{0,2}},[0-9]{{3}}{END}", needs=",[0-9]")(self._american_thousands)
        yield swap(r"(?<=[0-9])['’](?=[0-9]{1,2}(?![0-9'’\"″]))", ",", needs="[0-9]['’]")  # 12'5 km
        # Not in the table, because "ha" is a verb too: "2020 ha sido duro".
        yield swap(r"(?<=[0-9]{2}) ha(?=[.,;)]| de |\Z)", " hectáreas", needs=" ha")

    def quantity(self, value: int, match: Match) -> str:
        if value in (1, 21) and self.follows(match, "a la|las|es la"):
            return self.gendered(value, "cardinal", Gender.FEMININE)
        if value == 1 and self.is_before_month(match) and self.table.decimal_mark == ".":
            return "primero"
        noun = self.counted(match).lower()
        if noun == "mil":
            thousands_of = _THOUSANDS_OF.match(match.string, match.end())
            is_feminine = thousands_of and thousands_of[1].endswith("s") and value >= 200
            gender = self.gender(thousands_of[1]) if thousands_of and is_feminine else Gender.MASCULINE
            return self.gendered(value, "cardinal", gender)
        is_year = 1000 < value < 2100 and value % 100 and match[0].isdecimal() and self.follows(match, _YEAR_CUES)
        if not noun or (value > 1 and not noun.endswith("s")) or (is_year and not self.has_unit(match)):
            return self.cardinal(value)
        gender = self.gender(noun)
        spoken = self.gendered(value, "cardinal", gender)
        if gender is Gender.FEMININE:
            # The library leaves the thousands masculine, where only the millions should be: "doscientas mil personas".
            return re.sub(r"ientos(?!.*ll[oó]n)", "ientas", spoken)
        return spoken

    def ordinal(self, value: int, ending: str, match: Match) -> str:
        if ending.endswith(("ª", "a", "as")):
            return self.spell(value, "ordinal-feminine-plural" if ending.endswith("s") else "ordinal-feminine")
        if ending.endswith("s"):
            return self.spell(value, "ordinal-masculine-plural")
        is_before_noun = ending.endswith(("er", "ᵉʳ")) or (len(noun := self.counted(match)) > 1 and noun.islower())
        is_shortened = is_before_noun and value % 10 in (1, 3) and not followed_by(match, " (?:derech|izquierd)")
        return self.spell(value, "ordinal-masculine-adjective" if is_shortened else "ordinal-masculine")

    def monarch(self, value: int, gender: Gender, match: Match) -> str:
        return self.gendered(value, "ordinal", gender) if value <= 10 else self.cardinal(value)

    def time(self, clock: ClockTime, match: Match) -> str:
        hour = self.gendered(clock.hour, "cardinal", Gender.FEMININE)
        if clock.minute:
            return f"{hour} y {self.cardinal(clock.minute)}"
        return f"{hour} horas" if clock.hour != 1 and (match["suffix"] or not 0 < clock.hour <= 12) else hour

    def fraction(self, numerator: int, denominator: int, match: Match) -> str:
        if denominator == 2 and (noun := self.counted(match)):
            return "media" if self.gender(noun) is Gender.FEMININE else "medio"
        return super().fraction(numerator, denominator, match)

    def parts(self, denominator: int) -> str:
        if denominator in (100, 1000):
            name = self.spell(denominator, "ordinal-masculine")
        else:
            stem = self.cardinal(denominator).replace(" y ", "i").translate(str.maketrans("éó", "eo", " "))
            name = stem.removesuffix("a") + "avo"
        return f"{name}/{name}s"

    def _american_thousands(self, match: Match) -> str | None:
        """Much of America groups digits with a comma. Only a reading such as 1,000 kg has such decimals."""
        is_measure = len(match[0]) == 5 and followed_by(match, r" ?(?:kg|[lL])\b")
        is_grouped = preceded_by(match, r"\$ ?") or (match[0].endswith("000") and not is_measure)
        return match[0].replace(",", "") if is_grouped else None

    def _phone_number(self, match: Match) -> str | None:
        """Spain writes them in threes, like millions. With hyphens they are read as a code."""
        return None if self.counted(match).endswith("s") or self.has_unit(match) else match[0].replace(" ", "-")

    def _degree_sign_for_ordinal(self, match: Match) -> str | None:
        is_ordinal = self.follows(match, "el|del|al|su") and not followed_by(match, r" [CF]\b")
        return f"{match[1]}º" if is_ordinal else None

    def _ordinal_sign_for_degree(self, match: Match) -> str | None:
        is_temperature = followed_by(match, r" C\b") and not self.follows(match, "[1-9]")
        cues = r"(?:los|unos|hace|hará|hasta|temperatura\D*) [0-9,]+|-[0-9]+|[0-9]+[.,][0-9]"
        return "°" if is_temperature or self.follows(match, cues) else None


def _american(decimal_mark: str, *, has_pesos: bool) -> Spanish:
    dollar_sign = _TABLE.currencies["MXN" if has_pesos else "USD"]
    return Spanish(replace(_TABLE, decimal_mark=decimal_mark, currencies={**_TABLE.currencies, "$": dollar_sign}))


VARIANTS = {
    "": Spanish(_TABLE),
    **dict.fromkeys(("mx", "do", "cu"), _american(".", has_pesos=True)),
    **dict.fromkeys(("ar", "cl", "co", "uy"), _american(",", has_pesos=True)),
    **dict.fromkeys(("419", "us", "pr", "pe", "gt", "hn", "ni", "pa", "sv"), _american(".", has_pesos=False)),
}
