"""Numbers and units, each reduced to one spelling."""

_UNIT_SPELLINGS = {
    "inch": "in inches \" ''",
    "foot": "ft feet '",
    "yard": "yd yds yards",
    "millimeter": "mm millimeters millimetre millimetres",
    "centimeter": "cm centimeters centimetre centimetres",
    "meter": "m meters metre metres",
    "square": "sq",
    "cubic": "cu",
    "ounce": "oz ounces",
    "pound": "lb lbs pounds",
    "milligram": "mg milligrams",
    "gram": "g grams",
    "kilogram": "kg kilograms kilo kilos",
    "milliliter": "ml milliliters millilitre millilitres",
    "liter": "l liters litre litres",
    "quart": "qt quarts",
    "gallon": "gal gals gallons",
    "volt": "v volts",
    "watt": "w watts",
    "kilowatt": "kw kilowatts",
    "amp": "amps ampere amperes",
    "horsepower": "hp",
    "gauge": "ga",
    "gigabyte": "gb gigabytes",
    "terabyte": "tb terabytes",
    "pack": "pk packs",
    "piece": "pc pcs pieces",
    "percent": "%",
    "degree": "° deg degrees",
}
UNITS = {spelling: unit for unit, spellings in _UNIT_SPELLINGS.items() for spelling in [unit, *spellings.split()]}
# These mean a unit only when they touch the number: "20a", but not "size 20 a line".
ATTACHED_UNITS = UNITS | {"a": "amp"}
# These mean a unit wherever they stand, as in "sq. ft."
FREE_UNITS = {spelling: UNITS[spelling] for spelling in ("ft", "feet", "oz", "lb", "lbs", "sq", "qt")}
ENGLISH_NUMBERS = {
    word: str(value)
    for value, word in enumerate(["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"], 1)
}

# Only the fractions of rulers and recipes: "12/2" wire and "24/7" are two numbers each.
_FRACTION = r"(?:1/2|[12]/3|[13]/4|[1357]/8|(?:1?[1357]|9)/16|[1-6]?[13579]/(?:32|64))(?![0-9])"
NUMBER = (
    rf"(?P<whole>[0-9]{{1,3}}-|(?<![#\p{{L}}--x])[0-9]{{1,2}}\ )?(?P<fraction>{_FRACTION})"
    r"|(?P<thousands>[1-9][0-9]{0,2}(?:,[0-9]{3})+(?![0-9]))"
    r"|(?P<decimal>[0-9]+\.[0-9]+|(?<![\w.])\.[0-9]+|[0-9]+,[0-9]{1,2}(?![0-9/]))"
    r"|[0-9]+"
)


def fraction_value(whole: str | None, fraction: str) -> str:
    numerator, denominator = fraction.split("/")
    return decimal_value(f"{int(whole[:-1] if whole else 0) + int(numerator) / int(denominator):.6f}")


def decimal_value(decimal: str) -> str:
    units, _, decimals = decimal.replace(",", ".").partition(".")
    return f"{units or 0}.{decimals.rstrip('0')}".rstrip(".")
