"""What people call our columns. Of several that a file has, the earliest here is taken; but of two ids, none is."""

import re
from functools import lru_cache

_IDS = (
    "sku, product id, item id, doc id, document id, product uid, product sku, item sku, variant sku, article id, "
    "listing id, object id, corpus id, docno, asin"
)
_LOGGED_IDS = f"{_IDS}, clicked id, clicked sku, clicked product id, result id, handle"
_LOGGED = {
    "id": _LOGGED_IDS,
    "query": "search term, search query, query text, user query, search terms, search phrase, query string, "
    "search string, search text, keyword, keywords, search, term, q",
    "query_id": "qid, topic id, search id",
    "language": "lang",
}
OTHER_ID = "_other_id"  # a second column that could name the document, where one is called `id`

CATALOG_NAMES = {
    "id": f"{_IDS}, _id",
    "title": "name, product name, product title, item name, item title, product display name, display name",
    "description": "product description, item description, long description, short description, desc, body, text, "
    "contents, abstract, summary",
    "category": "category path, categories, product category, category name, product type",
    "brand": "brand name, product brand, manufacturer, vendor",
    "price": "product price, unit price, regular price, list price",
    "image": "image url, image link, image src, image path, thumbnail, picture, photo",
    "sku": "product sku, item sku, variant sku",
    "group": "group id, item group id, parent id, parent sku",
    "language": "lang",
}
JUDGMENT_NAMES = _LOGGED | {
    "grade": "rating, relevance, judgment, judgement, label, relevance score, relevance label, relevant, rel, score",
    "source": "judge, rater",
    "tag": "tags",
    OTHER_ID: _LOGGED_IDS,
}
CLICK_NAMES = _LOGGED | {
    "timestamp": "@timestamp, event timestamp, event time, click time, query time, created at, datetime, ts, date, "
    "event date, time",
    "user": "user id, customer id, visitor id, client id, user pseudo id",
    "session": "session id, visit id",
    "position": "rank, click position, pos",
    "action": "event type, event name, action type, action name, event",
    "count": "clicks, click count, num clicks, event count",
    OTHER_ID: _LOGGED_IDS,
}
RANKING_NAMES = _LOGGED | {"position": "rank, pos", "score": "run score"}
ACTION_NAMES = {
    **dict.fromkeys(["add_to_cart", "add to cart", "addtocart", "add-to-cart"], "cart"),
    **dict.fromkeys(["item_click", "product_click", "select_item"], "click"),
    **dict.fromkeys(["order", "buy", "transaction"], "purchase"),
    "on_search": "search",
}
GRADE_NAMES = {
    **dict.fromkeys(["true", "yes", "relevant"], "1"),
    **dict.fromkeys(["false", "no", "irrelevant", "not relevant"], "0"),
}


@lru_cache(4096)
def loose(name: str) -> str:
    """The same for `Product ID`, `productId`, `product_id` and, as Google's feeds have it, `g:product_id`."""
    return re.sub(r"^g:|(?<!^)[\s_-]+", "", name.strip().lower())


@lru_cache(1024)
def listed(names: str) -> list[str]:
    return names.split(", ") if names else []
