"""What a query means, as clauses for OpenSearch or Elasticsearch."""

from math import inf

from querybag.engines.connection import Json
from querybag.engines.naming import Naming
from querybag.engines.queries import any_of, boosted, in_category, matching, none_of
from querybag.intent.analyst import SURE_HEADNESS, Analyst, Intent
from querybag.schema.results import Action, Clauses
from querybag.search.narrowing import sure_categories
from querybag.store.vectors import top
from querybag.text import terms
from querybag.text.folding import unfolded
from querybag.understanding.interpreter import Wording
from querybag.understanding.synonyms import Synonym

# On the scale of BM25, where a rare word is worth 5 to 10.
CATEGORY_BOOST, VALUE_BOOST, KIND_BOOST, CONDITION_BOOST = 4.0, 3.0, 1.0, 10.0
MIN_BOOSTED_PROBABILITY, MAX_CATEGORIES = 0.3, 6
MAX_REWRITES = 10


def rewrites_of(
    wording: Wording, ruled: list[tuple[Wording, Action]], mined: list[Synonym], intent: Intent | None
) -> tuple[list[str], list[Action]]:
    """The other texts to search for: the correction, without a price limit, and with each synonym."""
    own = intent.meaning.wording if intent else wording
    texts, actions = [own.corrected, *(other.corrected for other, _ in ruled)], [action for _, action in ruled]
    for synonym in mined:
        replaced = own.tokens[synonym.first : synonym.last + 1]
        start, end = unfolded(wording.corrected, replaced[0].start, replaced[-1].end)
        texts.append(wording.corrected[:start] + synonym.words + wording.corrected[end:])
        actions.append(Action("expanded", f"{terms.wording(replaced)} -> {synonym.words}"))
    return [text for text in dict.fromkeys(texts) if text != wording.query][:MAX_REWRITES], actions


def clauses_of(rewrites: list[str], intent: Intent | None, analyst: Analyst, naming: Naming) -> Clauses:
    match = [matching(text, naming) for text in rewrites]
    if intent is None:
        return Clauses(rewrites, match, [], [], [])
    values = intent.values

    def placed(value: int) -> tuple[str | None, str]:
        return naming.paths.get(values.fields[values.field[value]]), values.names[value]

    likely = top(intent.categories, MAX_CATEGORIES, MIN_BOOSTED_PROBABILITY).tolist()
    depth = max((len(values.lineage[value][0]) for value in likely), default=1)  # a leaf gets each level's boost
    category = [
        boosted(in_category(field, path), CATEGORY_BOOST * float(intent.categories[value]) / depth)
        for value, (field, path) in zip(likely, map(placed, likely), strict=True)
        if field
    ]
    sure = (placed(value) for value in sure_categories(intent, analyst))
    guardrail = [any_of([in_category(f, path), none_of({"exists": {"field": f}})]) for f, path in sure if f]
    named = ((*placed(mention.name.value), mention.probability) for mention in intent.wants.mentions)
    entities = [boosted({"match_phrase": {field: name}}, VALUE_BOOST * odds) for field, name, odds in named if field]
    return Clauses(rewrites, match, category, entities + _conditions(intent, naming), guardrail)


def _conditions(intent: Intent, naming: Naming) -> list[Json]:
    """An engine cannot lower a score, so all that is not ruled out is raised."""
    wants, title, clauses = intent.wants, naming.paths["title"], []
    if wants.headness >= SURE_HEADNESS:
        clauses.append(boosted({"match": {title: wants.tokens[wants.head].word}}, KIND_BOOST))
    for negation in wants.exclusions():
        clauses.append(boosted(none_of({"match": {title: wants.tokens[negation.negated].word}}), CONDITION_BOOST))
    if wants.limit and "price" in naming.wholes:
        bounds = {"gte": wants.limit.low} | ({"lte": wants.limit.high} if wants.limit.high < inf else {})
        clauses.append(boosted({"range": {naming.wholes["price"]: bounds}}, CONDITION_BOOST))
    return clauses
