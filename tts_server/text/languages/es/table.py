"""Spanish words."""

from tts_server.text.languages.common.table import Gender, Table, currencies, entries
from tts_server.text.traced import words

TABLE = Table(
    locale="es",
    decimal_mark=",",
    points={",": "coma", ".": "punto"},
    max_decimals_as_number=2,
    minus="menos",
    plus="más",
    range_word="a",
    between=("entre", "y"),
    versus=" a ",
    score_cues="gan[óaé]|perd|venci|derrot|victoria|marcador|empat",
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
    time_cues="las|a la",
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
    labels="número|pedido|reserva|referencia|factura|cuenta|folio|página|habitación|sala|línea|vía|andén|puerta|canal"
    "|artículo|capítulo|paso|opción|tecla|versión|vuelo|año|día|pulse|marque|presione",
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
    symbols=entries(
        """& = y; + = más; = = igual a; × = por; * = por; ÷ = entre; ± = más o menos; ~, ≈ = aproximadamente
        @ = arroba; < = menor que; > = mayor que; ≤ = como máximo; ≥ = como mínimo; § = párrafo; № = número"""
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
