"""From what `readiness` has measured to go, pilot or skip, with the reasons."""

from querybag.schema.reports import Contrast, Readiness

MIN_EFFECT, STANDARD_ERRORS = 0.3, 3.0  # in spreads over the queries: a contrast has to be beyond both
MIN_QUERIES = 50  # with fewer, a missing contrast says nothing
MIN_HEADROOM, MIN_GAIN = 0.03, 0.005
SCATTERED = (
    "A query's relevant documents are no nearer to it, or to each other, than another query's are. "
    "Check that the feedback's ids are the catalog's, and that the encoder knows the language."
)


def verdict_on(found: Readiness) -> tuple[str, list[str]]:
    """The first reason is the one that decides."""
    verdict, reason = _decided(found)
    reasons = [reason]
    if own := found.against_random:
        said = "cluster" if _is_clear(own) else "do not cluster"
        reasons.append(f"Relevant documents {said}: their cosine is {own.own:.2f}, and {own.other:.2f} at random.")
    if (own := found.against_negatives) and not _is_clear(own):
        reasons.append("The encoder hardly tells them from those judged irrelevant, so words will have to.")
    if found.single_share > 0.5:
        reasons.append(f"{found.single_share:.0%} of the queries have one relevant document: such a bag is a point.")
    if (pilot := found.pilot) and pilot.base_wrong.queries and pilot.base_right.queries:
        wrong, right = pilot.base_wrong, pilot.base_right
        reasons.append(
            f"The pilot moves nDCG@10 by {wrong.change:+.3f} on the {wrong.share:.0%} that the base model gets wrong, "
            f"and by {right.change:+.3f} on the {right.share:.0%} that it gets right."
        )
    return verdict, reasons


def _decided(found: Readiness) -> tuple[str, str]:
    pilot = found.pilot
    if is_scattered(found.queries, found.against_random, found.to_query):
        return "skip", SCATTERED
    if pilot is None:
        return "pilot", "There is too little feedback to measure a gain. Gather some for a few hundred queries."
    gain = pilot.gain
    if 1 - pilot.cold < MIN_HEADROOM and gain.high < MIN_HEADROOM:
        return "skip", f"With no feedback, nDCG@10 is {pilot.cold:.3f} already. There is next to nothing to gain."
    said = f"Feedback moves the pilot's nDCG@10 by {gain.mean:+.3f} ({gain.low:+.3f} to {gain.high:+.3f})."
    if gain.high < 0:
        return "skip", said
    if gain.low > 0 and gain.mean >= MIN_GAIN:
        return "go", said
    return "pilot", f"{said} That may be chance: build with all of it, and read the held-out report."


def is_scattered(queries: int, against_random: Contrast | None, to_query: Contrast | None) -> bool:
    return queries >= MIN_QUERIES and not (_is_clear(against_random) or _is_clear(to_query))


def _is_clear(contrast: Contrast | None) -> bool:
    return contrast is not None and contrast.effect > max(MIN_EFFECT, STANDARD_ERRORS / contrast.queries**0.5)
