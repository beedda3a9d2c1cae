"""A query id names the variant that answered, so that events can be compared with no record of the searches."""

import secrets

VARIANT_IN_QUERY_ID = r"^([a-z]+-v[0-9]+)-[0-9a-f]{16}$"


def new_query_id(mode: str, model: int) -> str:
    return f"{mode}-v{model}-{secrets.token_hex(8)}"
