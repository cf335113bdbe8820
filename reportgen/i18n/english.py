"""The English of each message, by its code. Results store the codes and the fields' names, so neither may change."""

# A pair is the singular and the plural.
SENTENCES: dict[str, str | tuple[str, str]] = {
    # Why a value is undefined
    "no_positives": "there are no positive cases",
    "no_negatives": "there are no negative cases",
    "nothing_flagged": "nothing was predicted positive",
    "nothing_cleared": "nothing was predicted negative",
    "nothing_involved": "there are no positive cases and nothing was predicted positive",
    "all_of_one_class": "all labels and predictions are of one class",
    "labels_of_one_class": "all labels are of one class",
    "predictions_of_one_class": "all predictions are of one class",
    "no_false_positives": "there are no false positives",
    "no_false_negatives": "there are no false negatives",
    "no_true_negatives": "there are no true negatives",
    "few_below_the_rate": "that false positive rate allows fewer than {fewest} negative cases",
    "queue_unmet": "the cases with the top score alone overfill the queue",
    "no_odds": "it needs a probability threshold below 1",
    "formula_undefined": "its formula divides by zero, or has no finite value for another reason",
    "out_of_range": "its formula gives no number in its range here",
    "nothing_answered": "the model abstained on every case",
    "some_unanswered": "the model abstained in a binary task, and the formula has no place for that",
    "abstention_unordered": "an abstention has no distance from a class",
    "no_class_defined": "it is undefined for every class",
    "raw_scores": "raw scores are not probabilities",
    "nothing_expected": "the probabilities add up to 0",
    "all_certain": "every probability is 0 or 1",
    "one_class_uncertain": "the cases with a probability between 0 and 1 are all of one class",
    "constant_probability": "all probabilities between 0 and 1 are the same",
    "classes_separated": "the probabilities separate the classes, so the slope has no finite value",
    "nearly_separated": "the probabilities all but separate the classes, so the slope is too steep to measure",
    "no_fit": "the logistic regression does not converge",
    "band_in_one_cluster": "the band's cases are all in one cluster",
    "clusters_not_counted": "clusters are not counted with `intervals: false`",
    "classes_unordered": "the classes have no order; list them in order in `classes`",
    "rule_unmet": "no threshold meets the rule",
    "no_case_with_tags": "no case has a tag or is given one",
    "rule_unmet_for_a_tag": "for one of the tags, no threshold meets the rule",
    "for_the_baseline": "for the baseline, {reason:message}",
    "unshared_classes": "only one of the two averages covers {classes:quoted}",
    "too_few_slices": "fewer than two slices are large enough and have a value",
    "too_few_groups": "fewer than two groups count and have a rate",
    "nobody_favoured": "no case in the groups that count gets the favourable prediction",
    "unknown_group": "the group is not known",
    "small_group": "the group is too small a share of the cases",
    "no_ratio": "the ratio needs a highest value above zero and no value below it",
    # Notes on a value or its interval
    "no_interval": "no interval: {reason:message}",
    "single_case": "a class has only one case",
    "single_cluster": "the cases that it rests on, or all those of one class, are in a single cluster",
    "not_by_cluster": "it cannot be summed by cluster",
    "no_variation": "the cases show no variation in it",
    "at_the_edge": "the value is at the edge of its range",
    "tags_share_rows": "the tags share their rows",
    "no_paired_test": "it has no paired test",
    "among_answered": "among the answered cases",
    "leaves_out": "leaves out {classes:quoted}",
    "leaves_out_certain": (
        "leaves out {count:count} case with a probability of 0 or 1",
        "leaves out {count:count} cases with a probability of 0 or 1",
    ),
    "fits_certain": (
        "takes the probability of 0 or 1 of {count:count} case as rounded",
        "takes the probability of 0 or 1 of {count:count} cases as rounded",
    ),
    "two_notes": "{first:message}; {second:message}",
    # Threshold rules
    "top_cases": ("the top case", "the top {count:count} cases"),
    "top_share": "the top {share} of cases",
    "highest": "highest {metric}",
    "lowest": "lowest {metric}",
    "highest_within": "highest {metric} with {bounds:all}",
    "lowest_within": "lowest {metric} with {bounds:all}",
    "at_least": "{metric} ≥ {low:exact}",
    "at_most": "{metric} ≤ {high:exact}",
    "between": "{metric} from {low:exact} to {high:exact}",
    # Checks
    "model_without_scores": "the model has no scores",
    "model_without_probabilities": "the model has no probabilities",
    "model_without_threshold": "the model has no threshold",
    "model_without_point": "the model has no operating point {point:quote}",
    "model_without_baseline": "the model has no baseline in this dataset",
    "baseline_without_scores": "the model has a baseline that has no scores",
    "baseline_without_probabilities": "the model has a baseline that has no probabilities",
    "baseline_without_threshold": "the model has a baseline that has no threshold",
    "baseline_without_point": "the baseline has no such operating point",
    "small_slice": "the slice has fewer than {least:count} cases",
    "on_training_data": "training data does not show which model is better",
    "all_slices_skipped": "every slice was skipped",
    "a_slice_dropped": "every row of {slice:slice} was dropped for a missing value",
    "a_slice_weightless": "every row of {slice:slice} has a weight of zero",
    "a_slice_gone": "the previous run had cases of {slice:slice}, and this one has none",
    "a_class_gone": "the previous run had the class {name:quote}, and this one has not",
    "undefined_in": "{metric} is undefined for {slices:slices 3}, so the gap over all slices is not known",
    "without_small": "left out as too small: {slices:slices 3}",
    "without_unknown": "left out for a missing value: {slices:slices 3}",
    "too_approximate": "past engine.max_cuts the value can be off by {error:.2e}, which reaches across the bound",
    "first_run": "this is the first run, so there is no previous one",
    "model_without_reference": "the model did not score the reference dataset",
    "a_slice_of_the_reference": "the reference has cases of {slice:slice}, and this dataset has none",
    "chosen_on_reference_rows": "the threshold was chosen on the reference's rows, so the interval is too narrow",
    "dataset_unlabelled": "the dataset has no labels",
    "reference_unlabelled": "the reference has no labels",
    "earlier_unlabelled": "the earlier run had no labels",
    "first_period": "the history has no earlier period",
    "abstentions_could_explain": (
        "the answered cases meet the bound, but the abstentions could explain that; add a check on `coverage`"
    ),
    "omits_classes": "the average leaves out {classes:quoted 5}, of which there are cases",
    "omits_classes_in": "for {slice:slice}, the average leaves out {classes:quoted 5}, of which there are cases",
    "within_noise": "it misses the bound, but by no more than noise can explain among the numbers checked",
    "interval_absent": "there is no interval",
    "interval_straddles": "the interval lies on both sides of the bound",
    # The comparison with an earlier run
    "other_task": "the task changed between {first} and {second}",
    "other_positive": "the positive class changed from {before:quote} to {after:quote}",
    "other_scale": "the scale or direction of {model} changed",
    "new_threshold": "the threshold {point} of {model} is new; the earlier run had {earlier:names}",
    "first_threshold": "the threshold {point} of {model} is new; the earlier run had none",
    "other_threshold": "the threshold {point} of {model} is defined differently",
    "other_formula": "the metric's formula has changed",
    "other_costs": "the costs changed",
    "other_coverage": "the averages cover different classes",
    "no_earlier_value": "the earlier run has no such value",
    "earlier_slice_small": "in the earlier run, the slice was under `min_slice`",
    "in_the_earlier_run": "in the earlier run, {reason:message}",
    "previous_damaged": "the previous run's entry {file} is damaged",
    "not_compared": "Not compared with the earlier run: {reason:message}.",
    "dataset_changed": (
        "The setting {keys:quoted} of {dataset} changed since the earlier run, which may explain a difference."
    ),
    "threshold_moved": "The rule {rule} moved the threshold of {model} from {before:exact} to {after:exact}.",
    "classes_changed": "The classes changed since the earlier run, so averages cover other classes.",
    "slices_gone": "The previous run had cases of {slices:slices 4}, and this one has none.",
    "history_damaged": "In the history folder, {problem}.",
    "scores_shifted": "The scores of {model} are distributed differently than in the previous run (PSI {psi:.2f}).",
    # Changes of metrics
    "no_reference_value": "the reference has no such value",
    "reference_slice_small": "in the reference, the slice is under `min_slice`",
    "in_the_reference": "in the reference, {reason:message}",
    "other_reference": "the reference is another dataset",
    "no_bins": "the scores cannot be split into bins",
    "psi_noise": "chance alone gives up to {noise:rounded}",
    "slice_is_new": "the slice is new",
    "slice_is_gone": "the slice is gone",
    "scores_unlike_reference": (
        "The scores of {model} are distributed differently than in {reference}, the reference (PSI {psi:.2f})."
    ),
    "slice_worse_than_previous": (
        "On {slice:slice}, the {metric} of {model} went from {before:rounded} to {after:rounded}, beyond noise."
    ),
    "class_worse_than_previous": (
        "For {name:quote}, the {metric} of {model} went from {before:rounded} to {after:rounded}, beyond noise."
    ),
    "slice_worse_than_reference": (
        "On {slice:slice}, the {metric} of {model} is {after:rounded} against {before:rounded} in the reference,"
        " beyond noise."
    ),
    "class_worse_than_reference": (
        "For {name:quote}, the {metric} of {model} is {after:rounded} against {before:rounded} in the reference,"
        " beyond noise."
    ),
    "worse_everywhere_than_previous": (
        "The {metric:message} of {model} went from {before:rounded} to {after:rounded}, beyond noise. The fall is much"
        " the same everywhere: no slice stands out."
    ),
    "worse_everywhere_than_reference": (
        "The {metric:message} of {model} is {after:rounded} against {before:rounded} in the reference, beyond noise."
        " The gap is much the same everywhere: no slice stands out."
    ),
    "mix_unlike_previous": (
        "The {metric:message} of {model} went from {before:rounded} to {after:rounded}, mostly because the mix of"
        " {slicing} changed: {growth:message}."
    ),
    "mix_unlike_reference": (
        "The {metric:message} of {model} is {after:rounded} against {before:rounded} in the reference, mostly because"
        " the mix of {slicing} differs: {growth:message}."
    ),
    "mix_unlike_earlier": (
        "The {metric:message} of {model} is {after:rounded}, against {before:rounded} earlier, mostly because the mix"
        " of {slicing} has changed since: {growth:message}."
    ),
    "share_of_cases": "{slice:slice} grew from {before:percent} to {after:percent} of the cases",
    "share_of_positives": "{slice:slice} grew from {before:percent} to {after:percent} of the positive cases",
    "prevalence_moved": "the positive cases went from {before:percent} to {after:percent} of all",
    "the_classes": "the classes",
    "queue_of_other_share": "not tested: the datasets differ in size",
    "decay_over_periods": (
        "The {metric:message} of {model} has gone from {before:rounded} in {start} to {after:rounded}, by about"
        " {step:rounded} a period. That is beyond noise, and may be a slow decay."
    ),
    "decay_over_runs": (
        "The {metric:message} of {model} has gone from {before:rounded} on {start} to {after:rounded}, by about"
        " {step:rounded} a run. That is beyond noise, and may be a slow decay."
    ),
    # Results of release 1.2 hold these two, and may be rendered in another language.
    "worse_than_earlier_periods": (
        "The {metric} of {model} is {after:rounded}, against {before:rounded} over the earlier periods."
        " That is beyond noise, and may be a slow decay."
    ),
    "worse_than_earlier_runs": (
        "The {metric} of {model} is {after:rounded}, against {before:rounded} over the earlier runs."
        " That is beyond noise, and may be a slow decay."
    ),
    "folds_not_split_against_previous": (
        "Changes since the previous run are not split into mix and within parts: with `folds`, a rate is a mean over"
        " the folds, to which its slices do not add up."
    ),
    "folds_not_split_against_reference": (
        "Differences from the reference are not split into mix and within parts: with `folds`, a rate is a mean over"
        " the folds, to which its slices do not add up."
    ),
    # Periods and their guards
    "period_restated": "This run restates the period {period}. The history keeps both entries, and uses this one.",
    "period_restated_late": (
        "This run restates the period {period}. The history keeps both entries, and uses this one. The reports on"
        " {later:quoted 3} rest on the earlier figures until they are run again."
    ),
    "period_out_of_order": (
        "The period {period} is new, and comes before {later:quoted 3} in the history, so it is not compared with them."
        " If it is later in time, name the periods so that they sort, such as 2026-03."
    ),
    "period_lost_labels": (
        "The period {period} was run with labels before, and this run without them replaces that one. Run it again with"
        " its labels, or later periods cannot be compared with it on what needs them."
    ),
    "period_repeats": "The period {period} has the same numbers as {previous}. Check that its data is new.",
    "run_repeats": (
        "The numbers are still those of the run on {day}. Check that the export is new. To run the same data again"
        " on purpose, give its runs a period."
    ),
    "scores_repeat": (
        "The scores of {model} are those of {previous} again. Check that the export is new, and run this period again."
    ),
    "cases_repeat": (
        "Nearly all cases have the ids of {previous}, with the same scores from {model}. Check that the export is new,"
        " and run this period again."
    ),
    "volume_fell": (
        "The number of cases is {cases:count}, under half the usual {usual:count}. Check that the export is complete."
    ),
    "period_missing": (
        "The history lacks the period {periods:listed}. Run it to close the gap.",
        "The history lacks {count:count} periods: {periods:listed}. Run them to close the gap.",
    ),
    "history_lost": (
        "The history is empty, although this audit had one when it ran on {day}. Nothing is compared with earlier runs."
        " Restore the folder, or correct `history.path`."
    ),
    "history_of_others": (
        "The history has no run of {name:quote}, only of other audits such as {others:quoted}. If this audit was"
        " renamed, set `name` to its old name."
    ),
    "not_recovered": (
        "The {metric} of {model} is {value:rounded}, and not yet back at {level:rounded}, where it last passed in"
        " {run}. Its check passes only because the previous run was no better.{where:sentences}"
    ),
    "recovery_of_class": "This is about the class {name:quote}.",
    "recovery_in_slice": "This is in {slice:slice}.",
    "run_without_period": (
        "The history has periods, but this run has none, so it is compared with the run before it. Later periods will"
        " count it as older than every period. Set `history.period`."
    ),
    "runs_without_period": (
        "{count:count} run in the history has no period, and counts as older than every period.",
        "{count:count} runs in the history have no period, and count as older than every period.",
    ),
    # The rows of a dataset
    "rows_dropped": (
        "Dropped {count:count} row ({share:percent}): {reasons:messages}.{examples:sentences}",
        "Dropped {count:count} rows ({share:percent}): {reasons:messages}.{examples:sentences}",
    ),
    "many_rows_dropped": (
        "`missing: drop` took {share:percent} of the rows ({reasons:messages}), so the rest may not stand for them all."
        " Fill in the missing values. If a case without a label is of a known class, name that in `labels.absent`."
    ),
    "train_overlap": (
        "{share:percent} of the cases are also in {train:quote}, with the same id and label. A model does better on"
        " cases that it was trained on, so take them out."
    ),
    "train_copied": (
        "The class sizes and the scores are those of {train:quote}, so these seem to be its cases. A model does better"
        " on cases that it was trained on, so test it on others."
    ),
    "no_value_in": "no value in {column:quote}",
    "no_row_of_model": "no row of the model {model:quote}",
    "cases_model_lacks": "cases that the model {model:quote} lacks",
    "ids_not_in_file": "ids that are missing from {file}",
    "ids_only_in_file": "ids in {file} that are missing from the dataset",
    "stray_id": "an id in {file} that the dataset lacks",
    "rows_with": "{rows:count} with {reason}",
    "unmatched_ids": "Among the {reason}: {ids:quoted}.",
    "repeated_ids": (
        "{extent:message} Check for rows that were exported twice. If one person or device has several rows, name it as"
        " `cluster`, or intervals may be too narrow."
    ),
    "ids_as_clusters": (
        "{extent:message} Rows that share an id were taken as one cluster. Check for rows that were exported twice."
        " If they belong, name the person or device as `cluster`, or set `cluster: false` for independent rows."
    ),
    "clusters_inferred": (
        "Rows that share {column:quote} always share their label, as the seeds of one question do, so they were taken"
        " as one cluster. If they are independent, set `cluster: false`."
    ),
    "repeats_counted": (
        "{count:count} of {rows:count} rows repeats an earlier id in column {column:quote}.",
        "{count:count} of {rows:count} rows repeat an earlier id in column {column:quote}.",
    ),
    "repeats_estimated": "About {count:count} of {rows:count} rows repeat an earlier id in column {column:quote}.",
    "slices_dropped": "Every row of {slices:slices 4} was dropped, so the slices and gaps say nothing about it.",
    "slices_weightless": (
        "Every row of {slices:slices 4} has a weight of zero, so the slices and gaps say nothing about it."
    ),
    "filter_unmatched": "No row has {values:quoted} in column {column:quote}, although `where` asks for it.",
    "files_skipped": "Passed over {files:quoted 4}: the ending is not that of the other parts.",
    "filter_near_miss": (
        "`where` left out the rows with {values:quoted} in column {column:quote}, which may be another way to write a"
        " value that it asks for. If so, list both."
    ),
    "rows_undated": (
        "{count:count} row has no date in column {column:quote}, so no period holds it.",
        "{count:count} rows have no date in column {column:quote}, so no period holds them.",
    ),
    "labels_unmatched": (
        "{count:count} of the {total:count} labels matches no case.",
        "{count:count} of the {total:count} labels match no case.",
    ),
    "outcomes_missing": (
        "No case of {period} has a row in `labels`, so all count as {absent:quote}. Check that the table is up to date,"
        " and that it writes its ids as the log does."
    ),
    "labels_immature": "The labels of {period} are mature from {day}. This run is not judged by them.",
    "numbers_as_header": (
        "Took a row of numbers for the header of {files:quoted 3}. If it is a case, name the columns with `header`."
    ),
    "confidence_unused": (
        "The confidence of {models:quoted 4} is not used, since it gives no score for the other classes."
        " Curves and calibration need `scores`."
    ),
    "spellings_merged": "Read {readings:messages 3}.",
    "read_as": "{spelling:quote} as {read_as:quote}",
    "rare_classes": "Fewer than {least} cases are of class {classes:quoted 5}, so per-class results are rough.",
    "rare_tags": "Fewer than {least} cases have the tag {tags:quoted 5}, so results for each tag are rough.",
    "one_cluster": (
        "All rows have the same value in column {column:quote}. One cluster cannot show how clusters vary, so there are"
        " no intervals or tests."
    ),
    "few_clusters": (
        "All {name:quote} cases are in {count:count} cluster, so results that rest on them have no interval.",
        "All {name:quote} cases are in {count:count} clusters, so intervals are wide and results are rough.",
    ),
    "uneven_clusters": (
        "The {name:quote} cases are in {count:count} clusters, so unevenly that their number in effect is"
        " {effective:count}. Intervals are wide and results are rough."
    ),
    "few_clusters_of_classes": (
        "The cases of class {names:quoted 5} are, in effect, in fewer than {least} clusters, so their results are"
        " rough."
    ),
    "few_clusters_of_tags": (
        "The cases with the tag {names:quoted 5} are, in effect, in fewer than {least} clusters, so their results are"
        " rough."
    ),
    "without_positives": "There are no positive cases, so the metrics that need them are undefined.",
    "without_negatives": "There are no negative cases, so the metrics that need them are undefined.",
    "few_positives": (
        "With only {count:count} positive case, results are rough and intervals may be too narrow.",
        "With only {count:count} positive cases, results are rough and intervals may be too narrow.",
    ),
    "few_negatives": (
        "With only {count:count} negative case, results are rough and intervals may be too narrow.",
        "With only {count:count} negative cases, results are rough and intervals may be too narrow.",
    ),
    # Calibration
    "miscalibrated": "{model} is miscalibrated.{ways:sentences} Recalibrate it before reading its scores as risks.",
    "too_low": (
        "Its probabilities are too low: it predicts {predicted:rate} positives, and {observed:rate} were observed."
    ),
    "too_high": (
        "Its probabilities are too high: it predicts {predicted:rate} positives, and {observed:rate} were observed."
    ),
    "too_extreme": (
        "It is overconfident: the risk differs less between cases than it says (calibration slope {slope:rounded 2})."
    ),
    "too_cautious": (
        "It is underconfident: the risk differs more between cases than it says (calibration slope {slope:rounded 2})."
    ),
    "not_rising": "The risk does not rise with its probabilities (calibration slope {slope:rounded 2}).",
    "wrong_at_zero": "Of the cases that it gives a probability of 0, {share:rate} are positive.",
    "wrong_at_one": "Of the cases that it gives a probability of 1, {share:rate} are negative.",
    "certain_and_wrong_for_tags": "Its probabilities of 0 or 1 are too often wrong for the tag {tags:quoted 5}.",
    "too_low_for_tags": "Its probabilities are too low for the tag {tags:quoted 5}.",
    "too_high_for_tags": "Its probabilities are too high for the tag {tags:quoted 5}.",
    "too_extreme_for_tags": "It is overconfident on the tag {tags:quoted 5}.",
    "too_cautious_for_tags": "It is underconfident on the tag {tags:quoted 5}.",
    "not_rising_for_tags": "The risk does not rise with its probabilities for the tag {tags:quoted 5}.",
    "bands_too_low": "{model} predicts too few positives for {slices:slices 4}.",
    "bands_too_high": "{model} predicts too many positives for {slices:slices 4}.",
    # Models
    "no_better_than_majority": (
        "{model} is no more accurate ({accuracies:messages 4}) than always guessing the majority class"
        " ({majority:percent}). Judge it by what it finds and by its false alarms instead."
    ),
    "no_skill": "{model} shows no skill beyond chance. Check its column before relying on it.",
    "without_skill": (
        "{model} is no more accurate ({accuracies:messages 4}) than always guessing the majority class"
        " ({majority:percent}), and shows no skill beyond chance. Check its column before relying on it."
    ),
    "share": "{share:percent}",
    "share_at": "{share:percent} at {point}",
    "worse_than_chance": (
        "{model} ranks worse than chance (AUC {auc:auc}). Check the positive class and the model's direction."
    ),
    "classes_worse_than_chance": "{model} ranks worse than chance (AUC {auc:auc}). Check which column is which class.",
    "tags_worse_than_chance": (
        "{model} ranks worse than chance on the tag {tags:quoted 5}. Check which column is which tag."
    ),
    "threshold_undefined_for_tags": (
        "No threshold of {model} meets the rule {rule:quote} for the tag {tags:quoted 5}. Macro and weighted averages"
        " leave it out, and numbers that need every tag are undefined."
    ),
    "tags_without_a_threshold": (
        "No threshold on its scores explains the predictions of {model} for the tag {tags:quoted 5}."
    ),
    "makes_no_error": (
        "{model} makes no error on {count:count} case. Check that its column is not the label itself or made from it,"
        " and that it was not trained on this row.",
        "{model} makes no error on {count:count} cases. Check that its column is not the label itself or made from it,"
        " and that it was not trained on these rows.",
    ),
    "far_above_baseline": (
        "{model} is all but perfect: its {metric} is {value:.4f}, against {other:rounded} for {baseline}. Check that"
        " no input is made from the label, and that it was not trained on these rows."
    ),
    "far_above_earlier": (
        "{model} is all but perfect: its {metric} is {value:.4f}, against {other:rounded} before. Check that no input"
        " is made from the label, and that it was not trained on these rows."
    ),
    "ranks_perfectly": (
        "{model} ranks all {count:count} cases perfectly. Check that its scores are not made from the label, and that"
        " it was not trained on these rows."
    ),
    "never_answers": (
        "{model} gives no answer that is a class, so it abstains on every case. Check that its predictions are spelled"
        " like the labels."
    ),
    "class_never_answered": (
        "{model} never answers {name:quote}. If it spells that class another way, those answers were taken for"
        " abstentions."
    ),
    "abstentions_like_classes": (
        "On {count:count} row, {model} gave a class with punctuation around it ({answers:quoted}), which counts as an"
        " abstention. To count it as an answer, add it to `class_map`.",
        "On {count:count} rows, {model} gave a class with punctuation around it (such as {answers:quoted}), which"
        " counts as an abstention. To count these as answers, add them to `class_map`.",
    ),
    "answers_called_negative": (
        "On {count:count} row, {model} gave an answer that no label holds ({answers:quoted}), which counts as negative."
        " If it is no answer, accuracy and specificity may be too high: set the model's `abstain`.",
        "On {count:count} rows, {model} gave answers that no label holds (such as {answers:quoted}), which count as"
        " negative. If they are no answers, accuracy and specificity may be too high: set the model's `abstain`.",
    ),
    "answer_names_the_rest": (
        "{model} answers {answers:quoted}, which no label holds. It is taken as its name for the negative class."
    ),
    "abstentions_changed": (
        "The setting `abstain` of {model} changed since the earlier run, which may explain a difference."
    ),
    "ties_decide": (
        "In {share:percent} of the cases several classes share the top score of {model}, and the first of them in"
        " `classes` is taken. Save the scores with more digits, or give the model's `prediction`."
    ),
    "threshold_chosen_here": (
        "The threshold {rules:quoted} of {model} was chosen on this data, so results at it are optimistic here, and"
        " their intervals are too narrow. Choose it on other rows, with `chosen_on`."
    ),
    "threshold_chosen_for_other_data": (
        "The threshold {rules:quoted} of {model} was chosen on this data, so results at it are optimistic here, and"
        " their intervals are too narrow. Judge it by its results on other data."
    ),
    "threshold_chosen_on_shared_rows": (
        "The threshold {rules:quoted} of {model} was chosen on {other:quote}, which {sharing:message}. On the same rows"
        " results at it are optimistic, and their intervals are too narrow."
    ),
    "threshold_undefined": "No threshold of {model} meets the rule {rules:quoted}, so its metrics there are undefined.",
    "short_queue": (
        "The queue {point:quote} of {model} is only {share:percent} full, because the cases with the next score"
        " are tied and do not all fit. Its results are those of the shorter queue."
    ),
    "empty_queue": (
        "The cases that share the top score of {model} overfill the queue {point:quote}, so its metrics there are"
        " undefined. Lengthen the queue, or use finer scores."
    ),
    "short_queues_of_tags": (
        "Tied scores leave the queue {point:quote} of {model} short or empty for the tags {tags:quoted 5}."
    ),
    "score_prediction_mismatch": (
        "No threshold explains the prediction column of {model}: some cases that it calls negative outscore some that"
        " it calls positive. If the score is the confidence of the predicted class, and not the score of the positive"
        " class, then the curves and everything else that rests on it are wrong."
    ),
    "log_loss_clipped": (
        "{model} gave the true class of {count:count} case a probability of zero, or nearly."
        " Log loss clips that at 2.2e-16, so its size depends on the clipping.",
        "{model} gave the true class of {count:count} cases a probability of zero, or nearly."
        " Log loss clips that at 2.2e-16, so its size depends on the clipping.",
    ),
    "areas_approximate": (
        "{model} has more distinct positive scores than engine.max_cuts ({most:count}). Counts at the thresholds are"
        " exact. ROC AUC is within {auc:.2e} of exact and average precision within {precision:.2e}; KS, break-even"
        " and gains are approximate, and its curves are not compared with others."
    ),
    "slice_worse": (
        "{model} is worse on {slice:slice} ({count:count} case) than on the rest, beyond noise: {evidence:message}.",
        "{model} is worse on {slice:slice} ({count:count} cases) than on the rest, beyond noise: {evidence:message}.",
    ),
    "slice_harder": (
        "The cases of {slice:slice} are harder for {model} to tell apart: {evidence:message}. Its probabilities show no"
        " error there."
    ),
    "rate_against_rest": "{metric} at {point} is {value:rounded} against {rest:rounded}",
    "auc_against_rest": "ROC AUC is {value:rounded} against an average of {rest:rounded} within the other slices",
    # What is said around the sentence of a finding
    "finding_and_more": "{finding:message}{more:sentences}",
    "on_dataset": "{dataset}: {finding:message}",
    "also_on": "A similar finding holds on {datasets:quoted}.",
    "also_for": "A similar finding holds for {models:listed}.",
    "found_for": "Such findings hold for {places:clauses}.",
    "models_on": "{models:listed} on {datasets:quoted}",
    "found_at": "The thresholds concerned are {point:listed}.",
    "more_alike": "There are {count:count} more like it.",
    "may_be_chance": "{finding:message} Among all the tests of this report, that may still be chance.",
    "metric_at": "{metric} at {point}",
    # The ranking of the models
    "chosen_on_these_rows": (
        "the threshold was chosen on these rows, so the interval is too narrow; choose it on others, with `chosen_on`"
    ),
    "chosen_on_shared_rows": (
        "the threshold was chosen on {other:quote}, which {sharing:message}, so the interval may be too narrow"
    ),
    "chosen_on_earlier_rows": "the earlier run chose the threshold on its own rows, so the interval is too narrow",
    "same_rows": "has the same rows",
    "same_ids": "has {share:percent} of these cases, with the same id and label",
    "same_source": "reads the same data without a column in `where` that keeps the two apart",
    "covers_fewer_classes": "the average leaves out {classes:quoted}, which that of another model covers",
    "datasets_disagree": (
        "The datasets disagree on {metric}: {first} is ahead of {second} on {deciding:quote} ({first_value:rounded}"
        " against {second_value:rounded}), but behind it on {other:quote} ({first_elsewhere:rounded} against"
        " {second_elsewhere:rounded})."
    ),
    "winner_worse_elsewhere": "{model} comes first in {metric}, but is clearly worse in {losses:messages 5}.",
    "overfitted": (
        "{model} is overfitted: it reaches {fitted:rounded} in {metric} on its training data, but {value:rounded} on"
        " {other:quote}."
    ),
    "holdout_reused": "This is no independent test: the choice was made on {other:quote}, which {sharing:message}.",
    "loss": "{metric} than {rival} ({value:rounded} against {theirs:rounded})",
    "loss_at": "{metric} at {point} than {rival} ({value:rounded} against {theirs:rounded})",
    # Folds
    "a_fold": "fold {fold:quote}",
    "a_fold_of_repeat": "fold {fold:quote} of repeat {repeat:quote}",
    "no_cases": "there are no cases",
    "undefined_in_fold": "{reason:message} in {fold:message}",
    "undefined_in_folds": (
        "{reason:message} in {fold:message}, and {count:count} more fold has no value",
        "{reason:message} in {fold:message}, and {count:count} more folds have no value",
    ),
    "folds_agree": "it is the same in every fold",
    "labels_by_design": "how the labels vary between folds depends on how the folds were drawn",
    "few_below_the_rate_in_fold": (
        "that false positive rate allows fewer than {fewest} negative cases in a fold, which makes the mean too high"
    ),
    "inflated_in_folds": "noise raises it in every fold, which the spread of the folds does not show",
    "means_undefined": (
        "{model} has no mean of {metrics:names} over the folds, because {reason:message}. Larger or stratified folds"
        " may give one."
    ),
    "slice_means_undefined": (
        "Some means over the folds are undefined for {slices:slices 3}, because a fold has too few cases there."
    ),
    "leaks_counted": (
        "{count:count} of the {total:count} values in column {column:quote} lies in two or more folds of one repeat.",
        "{count:count} of the {total:count} values in column {column:quote} lie in two or more folds of one repeat.",
    ),
    "leaks_sampled": (
        "In a sample of {total:count} values in column {column:quote}, {count:count} lies in two or more folds of one"
        " repeat.",
        "In a sample of {total:count} values in column {column:quote}, {count:count} lie in two or more folds of one"
        " repeat.",
    ),
    "ids_leak": (
        "{extent:message} A model may have been trained on cases that it was tested on, which flatters it. Split so"
        " that each id stays in one fold."
    ),
    "ids_leak_or_repeat": (
        "{extent:message} If the cross-validation was repeated, name that column as `repeat` in `folds`. Otherwise a"
        " model may have been trained on cases that it was tested on, or the test sets overlap, as in a bootstrap, and"
        " the intervals are too narrow."
    ),
    "clusters_leak": (
        "{extent:message} Each model was tested on clusters that it was trained on, which flatters it for new ones."
        " Split so that each cluster stays in one fold."
    ),
    "repeats_differ_in_folds": (
        "The repeat {smallest:quote} has {fewest:count} folds and {largest:quote} has {most:count}. Check that none is"
        " missing. Every fold counts alike in the means."
    ),
    "repeats_differ_in_cases": (
        "The repeat {smallest:quote} has {fewest:count} cases and {largest:quote} has {most:count}, although each"
        " should hold every case once. Counts are the mean over the repeats."
    ),
    "small_folds": (
        "A fold has fewer than {least:count} positive cases on average. Average precision tends to be too high on so"
        " few, so its interval also reaches to the pooled value. Fewer, larger folds would narrow it."
    ),
    "small_folds_of_classes": (
        "A fold has fewer than {least:count} cases of some classes on average. Average precision tends to be too high"
        " on so few, so its interval also reaches to the pooled value. Fewer, larger folds would narrow it."
    ),
    "uneven_folds": (
        "The folds hold from {fewest:count} to {most:count} cases. Each counts alike in the means, so a rate may differ"
        " from that of the pooled counts."
    ),
    # The search for weak slices
    "rough_bounds": "Bounds on {columns:listed} are rough: only a few round values were tried.",
    "found_weak_slice": (
        "The search found a weak slice of {model}: where {slice:slice}, {metric} at {point} is {value:rounded}, against"
        " {rest:rounded} elsewhere. The slice has {errors:percent} of those errors.{others:sentences}"
    ),
    "found_weak_slice_of_class": (
        "The search found a weak slice of {model}: where {slice:slice}, {metric} of {of_class:quote} at {point} is"
        " {value:rounded}, against {rest:rounded} elsewhere. The slice has {errors:percent} of those errors."
        "{others:sentences}"
    ),
    "more_weak_slices": ("There is one more weak slice.", "There are {count:count} more weak slices."),
    "column_not_searched": "Column {column:quote} was not searched for weak slices, because {reason:message}.",
    "nothing_searched": "`find_slices` could test nothing: no slice has enough cases of a class, or enough clusters.",
    "holds_labels": "it holds the labels",
    "holds_outputs": "it holds a model's scores or predictions",
    "holds_weights": "it holds the weights",
    "holds_counts": "it holds the counts",
    "holds_ids": "it is the id",
    "holds_clusters": "it names the clusters",
    "holds_folds": "it names the folds",
    "holds_models": "it names the models",
    "named_like_an_id": "it is named like an id",
    "named_like_an_outcome": "it is named like a label, a score or an error",
    "serial_numbers": "it numbers the rows",
    "too_many_values": "its values are too many or too rare, as those of an id, a date or free text are",
    "free_text": "it holds free text",
    "single_value": "it has only one value",
    "two_decimal_marks": "its numbers can be read in two ways, and the dataset has no `decimal`",
    "no_plain_values": "it does not hold one plain value in each cell",
    "unreadable_column": "it cannot be read; listing it in `find_slices` shows why",
    "not_in_every_file": "some of the files lack it",
    "differs_between_models": "it differs between the rows of one case",
    # Metrics with a number in their name. The others declare their own words
    "partial_auc_title": "Partial AUC to {rate} FPR",
    "partial_auc_formula": (
        "(1 + (A − f²/2) / (f − f²/2)) / 2, where A is the area under the ROC curve up to f = {rate:exact}"
    ),
    "recall_at_fpr_title": "Recall at {rate} FPR",
    "recall_at_fpr_formula": "highest recall of a threshold with FPR ≤ {rate:exact}",
    "top_k_title": "Top-{k} accuracy",
    "top_k_formula": "cases ranked {k} or better / N",
    "top_k_meaning": "Share of cases whose true class is among the {k} highest scored.",
    "of_answered_title": "{metric} (answered cases)",
    "restated_title": "{metric} at {share} prevalence",
    "restated_formula": "The usual formula, with the positive cases weighted to be {share} of all",
    "restated_meaning": "{metric} as it would be at that prevalence, if recall and specificity stayed the same.",
}
