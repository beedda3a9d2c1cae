import pytest
from hypothesis import given
from hypothesis import strategies as st

from querybag.text import terms
from querybag.text.analyzer import analyze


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
def test_case_and_padding_do_not_matter(text):
    assert [t[:3] for t in analyze(text, "en")] == [t[:3] for t in analyze(f" {text.upper()} ", "en")]
