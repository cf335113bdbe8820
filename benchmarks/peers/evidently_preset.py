"""Evidently's ClassificationPreset, saved as HTML."""

import sys

import pandas as pd
from evidently import BinaryClassification, DataDefinition, Dataset, Report
from evidently.presets import ClassificationPreset

definition = DataDefinition(classification=[BinaryClassification(target="y", prediction_probas="s")])
dataset = Dataset.from_pandas(pd.read_csv(sys.argv[1]), data_definition=definition)
Report([ClassificationPreset()]).run(dataset).save_html(sys.argv[2])
