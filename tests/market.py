"""A made-up marketplace with a taxonomy, attributes and prices, and a log of its users."""

import random
from itertools import product

# What a thing is called, its category, its brands, its variants and its price.
LINES = [
    ("cordless drill", "Tools > Power Tools > Drills", ["Ryobi", "Makita", "Bosch"], ["18-Volt", "12-Volt"], 90),
    ("corded hammer drill", "Tools > Power Tools > Drills", ["Makita", "Bosch"], ["heavy duty", "compact"], 70),
    ("circular saw", "Tools > Power Tools > Saws", ["Ryobi", "Makita"], ["compact", "heavy duty"], 110),
    ("pipe wrench", "Tools > Hand Tools > Wrenches", ["Ridgid", "Black & Decker"], ["steel", "aluminum"], 25),
    ("laptop", "Electronics > Computers", ["Apple", "Lenovo Group"], ["13 inch", "15 inch"], 900),
    ("iPhone", "Electronics > Phones", ["Apple"], ["unlocked", "refurbished"], 500),
    ("case for iPhone", "Electronics > Cases", ["Spigen", "Otterbox"], ["silicone", "leather"], 15),
    ("t-shirt", "Clothing > Shirts", ["Nike", "Hanes"], ["men's", "women's"], 12),
    ("shoes", "Clothing > Shoes", ["Nike", "Clarks"], ["men's running", "women's walking", "men's dress"], 60),
    ("sofa", "Home > Furniture", ["Ashley", "Ikea"], ["leather", "fabric"], 400),
    ("stock pot with lid", "Home > Cookware", ["Lodge", "Tefal"], ["steel"], 40),
    ("stock pot", "Home > Cookware", ["Lodge", "Tefal"], ["steel"], 30),
]
FOODS = {"apple juice": "Drinks", "chocolate milk": "Drinks", "milk chocolate": "Sweets", "dark chocolate": "Sweets"}
COLOURS = ["red", "black", "blue"]
CONFIG = {"fields": {"colour": {"type": "keyword"}}}


def _catalog():
    for name, category, brands, variants, price in LINES:
        for number, (brand, variant, colour) in enumerate(product(brands, variants, COLOURS)):
            model = f" {6 + number % 2}" if name == "iPhone" else ""
            title = f"{brand} {colour} {variant} {name}{model}"
            fields = {"category": category, "brand": brand, "colour": colour, "price": price + 5 * number}
            yield {"id": f"{name}/{number}", "title": title, **fields}
    for name, aisle in FOODS.items():
        for number, (brand, kind) in enumerate(product(["Nestle", "Horizon"], ["organic", "classic", "premium"])):
            fields = {"category": f"Grocery > {aisle}", "brand": brand, "price": 3}
            yield {"id": f"{name}/{number}", "title": f"{brand} {kind} {name}", **fields}


CATALOG = list(_catalog())
BY_ID = {row["id"]: row for row in CATALOG}


def titled(*words, line=""):
    return [r["id"] for r in CATALOG if r["id"].startswith(line) and set(words) <= set(r["title"].split())]


def clicks(query, ids, users, **columns):
    draw = random.Random(query)
    return [{"query": query, "id": draw.choice(ids), "user": f"{query}/{user}", **columns} for user in range(users)]


def _session(number, *steps):
    return [{"query": q, "id": id_, "action": action, "session": number} for q, id_, action in steps]


SECRET = "sofa for mrs wojciechowski"
LOG = [
    *clicks("mens tshirts", titled("men's", "t-shirt"), 40),
    *clicks("t-shirts for men", titled("men's", "t-shirt"), 12),
    *clicks("sofa", titled("sofa"), 120),
    *clicks("couch", titled("sofa"), 90),
    *clicks("leather sofa", titled("leather", "sofa"), 60),
    *clicks("leather couch", titled("leather", "sofa"), 50),
    *clicks("milk chocolate", titled(line="milk chocolate"), 20),
    *clicks("chocolate milk", titled(line="chocolate milk"), 20),
    *clicks("iphone 6", titled("iPhone", "6"), 20),
    *clicks("iphone 7", titled("iPhone", "7"), 20),
    *clicks("pot with lid", titled("lid"), 20),
    *clicks("drill", titled("drill"), 60),
    *clicks("ryobi cordless drill", titled("Ryobi", "drill"), 30),
    *clicks("gifts", titled(), 80),
    *clicks("nike", titled("Nike"), 40),
    *clicks("settee", titled("sofa"), 4),
    *({"query": SECRET, "id": id_, "user": "one", "session": id_} for id_ in titled("sofa")),
    *clicks("=return policy", [""], 7),
    *_session(1, ("power tools", "circular saw/0", "click"), ("circular saw", "circular saw/0", "purchase")),
    *_session(2, ("power tools", "circular saw/1", "click"), ("circular saw", "circular saw/1", "purchase")),
    *_session(3, ("power tools", "circular saw/2", "click"), ("circular saw", "circular saw/2", "purchase")),
    *_session(4, ("power tools", "cordless drill/0", "purchase")),
    *_session(5, ("power tools", "cordless drill/0", "click")),
]
