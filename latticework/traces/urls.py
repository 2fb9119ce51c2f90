"""Telling a store's URL from a path."""

import re


def is_url(source: object) -> bool:
    return isinstance(source, str) and bool(re.match(r"[a-z][\w+]+://", source))


def without_secrets(url: str) -> str:
    """For reports. A password may stand before any @, even in a malformed URL, or among the options."""
    if url.startswith("sqlite:///"):
        return url
    scheme, _, rest = url.partition("://")
    if re.search(r"\?.*@", rest, re.DOTALL):  # either character may be a password's
        return f"{scheme}://…"
    place, _, options = rest.rpartition("@")[2].partition("?")
    schema = re.search(r"search_path%3D([\w,]+)", options, re.IGNORECASE)
    return f"{scheme}://{place}" + (f"?options=-csearch_path%3D{schema[1]}" if schema else "")
