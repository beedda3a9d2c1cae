"""HTML in a cell, as the text that a reader would see."""

import polars as pl

_BLOCKS = "address,article,blockquote,br,dd,div,dt,figcaption,h1,h2,h3,h4,h5,h6,hr,li,ol,p,pre,section,td,th,tr,ul"


def without_markup(cells: pl.Series) -> pl.Series:
    from selectolax.lexbor import LexborHTMLParser

    def text(markup: str) -> str:
        page = LexborHTMLParser(markup)
        page.strip_tags(["script", "style", "noscript", "iframe"])
        for block in page.css(_BLOCKS):
            block.insert_before(" ")
            block.insert_after(" ")
        return " ".join(page.body.text().split()) if page.body else ""

    marked = cells.filter(cells.str.contains(r"<[a-zA-Z/!]|&#?\w+;")).unique()
    return cells.replace(marked, pl.Series(list(map(text, marked)), dtype=pl.String)).replace("", None)
