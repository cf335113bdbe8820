"""Takes the pictures again: the demo's for the README, and of the first page that each recipe names."""

import io
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from hooks import DOCS, ROOT, run_recipes
from PIL import Image
from playwright.sync_api import sync_playwright

import reportgen

with TemporaryDirectory() as folder, sync_playwright() as playwright:
    run_recipes(Path(folder))
    reportgen.run(ROOT / "configs/digits-nine.yaml", Path(folder, "demo"))
    pages = {DOCS / "report.png": "demo/report.html"}
    for recipe in DOCS.glob("recipes/*.md"):
        pages[recipe.with_suffix(".png")] = re.search(r"`(outputs/\S+\.html)`", recipe.read_text(encoding="utf-8"))[1]
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    tab = browser.new_page(viewport={"width": 1000, "height": 720})
    for path, page in pages.items():
        tab.goto(Path(folder, page).as_uri())
        picture = Image.open(io.BytesIO(tab.screenshot())).convert("RGB")
        picture.quantize(128, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)
