import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from querybag.text import terms
from querybag.text.analyzer import analyze
from querybag.text.conditions import negations, price_limit
from querybag.text.folding import fold, unfolded


def all_terms(text, language="en"):
    tokens = analyze(text, language)
    return {token.stem for token in tokens} | {*terms.pairs(tokens), *terms.extras(tokens)}


@pytest.mark.parametrize(
    "forms",
    [
        ["1/2 in.", '1/2"', "½ inch", "0.5in", ".5 Inches", "1/2”", "1/2&quot;"],
        ["1-1/2 in", '1 1/2"', "1½ in", "1.50 in"],
        ["18v", "18-Volt", "18 V", "18 volts"],
        ["2x4", "2 x 4", "2×4", "2 by 4"],
        ["4ftx8ft", "4 ft. x 8 ft.", "4' x 8'", "4 ft. W x 8 ft. H"],
        ["1,000 ml", "1000ml"],
        ["1,5 l", "1.5 litres"],
        ["Café", "CAFE", "cafe\u0301", "ｃａｆｅ", "Cafe™"],
        ["men's drills", "MENS drill", "men’s drilling"],
        ["two handle", "2-Handle"],
    ],
)
def test_spellings_of_one_thing_have_the_same_terms(forms):
    assert len({frozenset(all_terms(form)) for form in forms}) == 1


@pytest.mark.parametrize(
    ("one", "other"),
    [("iphone 6", "iphone 7"), ("1/2 in", "1/4 in"), ("18v", "18w"), ("2x4", "24"), ("12/2", "6"), ("ガス", "カス")],
)
def test_different_things_stay_apart(one, other):
    assert all_terms(one) - all_terms(other)
    assert terms.wording(analyze(one, "en")) != terms.wording(analyze(other, "en"))


@pytest.mark.parametrize("query", ["dcd771c2", "DCD-771-C2", "dcd771", "771", "2607-20", "260720", "sc141"])
def test_a_model_number_is_found_whole_and_in_parts(query):
    stems = {token.stem for token in analyze(query, "en")}
    assert stems <= all_terms("DeWalt DCD771C2 (2607-20) #SC-141")


def test_stems_follow_the_language():
    assert all_terms("Häuser", "de") == all_terms("haus", "de")
    assert all_terms("Häuser", "en") != all_terms("haus", "en")
    assert all_terms("книги", "ru") == all_terms("книга", "ru")


@pytest.mark.parametrize(
    ("query", "title"), [("運動靴", "赤い運動靴セール"), ("手机", "苹果手机壳"), ("รองเท้า", "รองเท้าวิ่ง")]
)
def test_scripts_without_spaces(query, title):
    assert all_terms(query) <= all_terms(title)


def test_a_family_is_every_reordering_and_inflection():
    one, other = analyze("Drills, cordless", "en"), analyze("cordless drill", "en")
    assert terms.family(one) == terms.family(other)
    assert terms.wording(one) != terms.wording(other)


@given(st.text() | st.text("12 /.-x\"'in,v½°%"))
def test_any_text_gives_tokens_without_spaces(text):
    for token in analyze(text, "en"):
        assert token.word and token.stem and " " not in token.stem


@given(st.text('abcxé12 /.-"'))
@example("dcd771c2 drill.")
def test_case_and_padding_do_not_matter(text):
    assert [t[:3] for t in analyze(text, "en")] == [t[:3] for t in analyze(f" {text.upper()} ", "en")]


@given(st.text())
def test_folding_twice_changes_nothing(text):
    assert fold(fold(text)) == fold(text)


@given(st.text(), st.sampled_from(["en", "de", "ru", "ja", "none"]))
def test_tokens_are_in_order_and_inside_the_text(text, language):
    spans = [(token.start, token.end) for token in analyze(text, language)]
    assert spans == sorted(spans)
    assert all(0 <= start < end <= len(fold(text)) for start, end in spans)


@given(st.lists(st.sampled_from(["Drills", "cordless", "café", "men's", "hose", "Straße"]), min_size=1), st.randoms())
def test_any_order_of_words_is_one_family(words, random):
    shuffled = random.sample(words, len(words))
    assert terms.family(analyze(" ".join(words), "en")) == terms.family(analyze(", ".join(shuffled), "en"))


@pytest.mark.parametrize(
    ("query", "limit"),
    [
        ("tv under $1,299.99", "<= 1299.99"),
        ("shoes less than 50 dollars cheap", "<= 50"),
        ("lamp under 40", "<= 40"),
        ("$20-$50 gifts", "20 to 50"),
        ("desk between 100 and 200 euros", "100 to 200"),
        ("ring over €1.500", ">= 1500"),
        ("schuhe unter 49,90 €", "<= 49.9"),
        ("bag $30 or less", "<= 30"),
        *(
            (query, "None")
            for query in ("toys for kids under 12", "drone under 250 grams", "$50 gift card", "women over 50")
        ),
        *((query, "None") for query in ("under armour 40", "2 to 4 players", "iphone 14 pro max 256")),
    ],
)
def test_price_limits(query, limit):
    assert str(price_limit(query)) == limit


@pytest.mark.parametrize(
    ("query", "negated"),
    [
        ("vanity w/o top", [("top", True)]),
        ("fan with out light", [("light", True)]),
        ("vac no wheels", [("wheels", True)]),
        ("non slip sugar free", [("slip", False), ("sugar", False)]),
        ("no 2 pencil free shipping", []),
    ],
)
def test_negations(query, negated):
    tokens = analyze(query, "en")
    assert [(tokens[found.negated].word, found.excludes) for found in negations(tokens, "en")] == negated


@given(
    st.lists(
        st.sampled_from(["Straße", "ﬁne", "café", "e\u0301a", "&amp;", "Ｗide", "™", "ΟΔΟΣ", "ｶﾞ", "plain"]), max_size=6
    )
)
def test_a_token_can_be_found_in_the_text_as_typed(words):
    text = " ".join(words)
    for token in analyze(text, "en"):
        assert fold(text[slice(*unfolded(text, token.start, token.end))]) == token.word
