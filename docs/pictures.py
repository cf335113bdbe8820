"""Takes the recipes' pictures again, each of the first page that its recipe names. It needs Chromium."""

import io
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from hooks import DOCS, run_recipes
from PIL import Image
from playwright.sync_api import sync_playwright

with TemporaryDirectory() as folder, sync_playwright() as playwright:
    run_recipes(Path(folder))
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    tab = browser.new_page(viewport={"width": 1000, "height": 720})
    for recipe in DOCS.glob("recipes/*.md"):
        page = re.search(r"`(outputs/\S+\.html)`", recipe.read_text(encoding="utf-8"))[1]
        tab.goto(Path(folder, page).as_uri())
        picture = Image.open(io.BytesIO(tab.screenshot())).convert("RGB")
        picture.quantize(64, Image.Quantize.MAXCOVERAGE).save(recipe.with_suffix(".png"), optimize=True)
