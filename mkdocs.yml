site_name: reportgen
site_dir: outputs/manual
strict: true
use_directory_urls: false
hooks: [docs/hooks.py]
exclude_docs: "*.py"
not_in_nav: source/
extra_css: [manual.css]
theme: {name: readthedocs, highlightjs: false, navigation_depth: 2, sticky_navigation: false}
markdown_extensions:
  - codehilite: {noclasses: true, guess_lang: false}
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Start here: README.md
  - Tutorial: tutorial.md
  - Recipes:
      - recipes/choice.md
      - recipes/pull-request.md
      - recipes/weekly.md
      - recipes/portfolio.md
      - recipes/bank.md
      - recipes/fairness.md
      - recipes/paper.md
      - recipes/language-model.md
      - recipes/factsheet.md
      - recipes/notebook.md
  - Reference:
      - commands.md
      - config.md
      - metrics.md
      - findings.md
      - data.md
      - vectors.md
      - long-format.md
      - abstentions.md
      - multilabel.md
      - init.md
      - ranking.md
      - clusters.md
      - folds.md
      - calibration.md
      - validation.md
      - weak-slices.md
      - fairness.md
      - audits.md
      - history.md
      - portfolio.md
      - changes.md
      - report.md
      - outputs.md
      - documents.md
      - python.md
      - glossary.md
      - source/CHANGELOG.md
  - Methods:
      - methods.md
      - simulations.md
      - performance.md
      - architecture.md
