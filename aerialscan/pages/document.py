"""The frame of every page, and its file."""

import base64
import hashlib
from html import escape
from pathlib import Path

from aerialscan.errors import UsageError
from aerialscan.results.files import check_new, replacing


def document(title: str, body: str, style: str, script: str = "") -> str:
    """`title` is text, and `body` is markup. The browser is told to fetch nothing and run no other script."""
    checksum = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{checksum}'"
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
<link rel="icon" href="data:,">
<style>{style}</style>
</head>
<body>
{body}
<script>{script}</script>
</body>
</html>
"""


def check_page(path: Path, overwrite: bool) -> None:
    """Raise now what saving would raise after the work."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"-o {path} is not a web page: give a name that ends in .html")
    check_new(path, overwrite)


def save_page(page: str, path: Path) -> None:
    with replacing(path) as unfinished:
        unfinished.write_bytes(page.encode(errors="replace"))  # a file's name need not be Unicode
