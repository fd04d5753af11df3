"""Fails if a link in a folder's Markdown pages leads to no file or heading. Usage: FOLDER"""
import re
import sys
from pathlib import Path


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_broken(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return not target.exists() or (anchor and anchor not in anchors(target))


folder = Path(sys.argv[1])
pages = [*folder.glob("*.md"), *folder.glob("docs/**/*.md")]
links = [(page, link) for page in pages for link in re.findall(r"\]\(([^):]+)\)", prose(page))]
broken = [f"{page}: {link}" for page, link in links if is_broken(page, link)]
if broken or not links:
    sys.exit("\n".join(broken) or f"{folder} holds no links")
