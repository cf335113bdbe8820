"""What MkDocs adds to the pages: the files outside docs/ that they link to, and the reports that the recipes write."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from mkdocs.structure.files import File

DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
LINKED = ("C*.md", "configs/**/*.md", "configs/**/*.yaml", "templates/**/*.j2", "templates/*.mplstyle")


def run_recipes(folder: Path) -> None:
    """Runs the first block of commands of each recipe, beside a copy of the examples."""
    shutil.copytree(ROOT / "configs", folder / "configs")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for page in sorted(DOCS.glob("recipes/*.md")):
        text = page.read_text(encoding="utf-8")
        language, code = re.search(r"```(sh|python)\n(.*?)```", text, re.DOTALL).groups()
        shell = "sh" if language == "sh" else sys.executable
        done = subprocess.run([shell, "-c", code], cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode != ("Here it exits with 1" in text):
            raise RuntimeError(f"{page.name}: exit status {done.returncode}\n{done.stdout}{done.stderr}")


def on_files(files, config):
    for pattern in LINKED:
        for path in ROOT.glob(pattern):
            text = path.read_text(encoding="utf-8")
            if path.suffix != ".md":
                text = f"# {path.name}\n\n```{'yaml' if path.suffix == '.yaml' else 'text'}\n{text}```\n"
            files.append(File.generated(config, _place_in_site(path), content=text))
    with TemporaryDirectory() as folder:
        run_recipes(Path(folder))
        for path in Path(folder).glob("outputs/**/*.html"):
            files.append(File.generated(config, path.relative_to(folder).as_posix(), content=path.read_bytes()))
    return files


def on_page_markdown(markdown, page, config, files):
    here = Path(page.file.src_uri).parent
    in_repository = ROOT / here.relative_to("source") if here.is_relative_to("source") else DOCS / here

    def from_here(place: str) -> str:
        return Path(os.path.relpath(place, here)).as_posix()

    def link(match: re.Match[str]) -> str:
        return f"]({from_here(_place_in_site((in_repository / match[1]).resolve()))}"

    def report(match: re.Match[str]) -> str:
        return f"[{match[0]}]({from_here(match[1])})" if files.get_file_from_path(match[1]) else match[0]

    markdown = re.sub(r"\]\((?!https?:)([^)#]+)", link, markdown)
    return re.sub(r"`(outputs/\S+\.html)`", report, markdown)


def _place_in_site(path: Path) -> str:
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    return f"source/{path.relative_to(ROOT).as_posix().removesuffix('.md')}.md"
