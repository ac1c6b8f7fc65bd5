"""Make docs/dashboard.png from the showcase. It needs Chromium, on the PATH or as CHROMIUM_BIN.

With --all FOLDER, it takes every page instead: light, dark and narrow.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Page, sync_playwright
from showcase import Showcase

PICTURE = Path(__file__).resolve().parent.parent / "docs" / "dashboard.png"
PAGES = (
    "", "agents/billing", "agents/billing/history", "shared", "search?q=refunds", "history",
    "audit", "requests", "timeline", "use-cases", "use-cases/saved-baskets", "pipelines",
    "schedules", "teams", "recall",
)  # fmt: skip
QUIET = [
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
    "--no-first-run", "--disable-quic",
]  # fmt: skip


def take_all(page: Page, folder: Path) -> None:
    home = page.url
    for look, width in (("light", 1200), ("dark", 1200), ("narrow", 390)):
        page.emulate_media(color_scheme="dark" if look == "dark" else "light")
        page.set_viewport_size({"width": width, "height": 700})
        for path in PAGES:
            page.goto(home + path)
            name = path.partition("?")[0].replace("/", "-") or "agents"
            page.screenshot(path=folder / f"{look}-{name}.png", full_page=True)


def take(link: str, chromium: str, folder: Path | None) -> None:
    is_root = sys.platform != "win32" and os.getuid() == 0
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=QUIET, chromium_sandbox=not is_root
        )
        page = browser.new_page(viewport={"width": 1200, "height": 686})
        page.goto(link)
        if folder:
            take_all(page, folder)
        else:
            page.screenshot(path=PICTURE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", type=Path, metavar="FOLDER")
    folder = parser.parse_args().all
    chromium = shutil.which(os.environ.get("CHROMIUM_BIN", "chromium"))
    if chromium is None:
        sys.exit("Chromium was not found. Install it, or set CHROMIUM_BIN.")
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch) / "web-shop"
        Showcase(root).make()
        argv = [sys.executable, "-m", "tierkeep", "dashboard", "--no-open"]
        pipe = subprocess.PIPE
        with subprocess.Popen(argv, cwd=root, stdin=pipe, stdout=pipe, text=True) as server:
            try:
                link = next(line for line in server.stdout or () if "http://" in line)
                take(link.strip(), chromium, folder)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
