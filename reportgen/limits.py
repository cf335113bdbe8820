"""Stated limits. Past any of them a run is refused."""

CONFIG_CHARACTERS = 1_000_000
CONFIG_NODES = 100_000
CONFIG_DEPTH = 20
PARENTS = 10  # files in a chain of `extends`
AUDITS = 2_000  # in a portfolio
DATASETS = 100
MODELS = 50
THRESHOLDS = 200
BETAS = 20
TOP_K = 20  # values of k
RATES = 10  # of `max_fpr`, and of `prevalences`
SMALLEST_RATE = 1e-9
OWN_METRICS = 20
FORMULA_CHARACTERS = 200
HEADLINE = 8  # metrics
CHECKS = 1_000
SLICINGS = 50
SLICES = 2_000
FOLDS = 1_000  # over all repeats
SLICES_IN_FOLDS = 20_000  # of one slicing
CLASSES = 2_000
NESTING = 20  # levels of lists and mappings in a cell
LABEL_VALUES = 20_000
METRIC_RECORDS = 2_000_000
# Numbers kept for the clusters of one dataset, over all its models, slices and classes. Each takes about 16 bytes.
CLUSTER_SUMS = 200_000_000
SEARCHED_COLUMNS = 100
# Of one dataset: the slices that `find_slices` tries, times the classes, the models and their operating points.
SEARCH_CANDIDATES = 5_000_000
# A searched column of text with more different values than this is left out.
SEARCHED_VALUES = 5_000
# A search keeps its rows, at about a byte a column, up to this size. Past it, each round reads them again.
SEARCH_BYTES_KEPT = 256 * 2**20
SEARCH_BYTES_WITH_CLUSTERS = 2**30
WORST_ERRORS = 1_000
RESAMPLES = 100_000
TITLE_ROWS = 100
ROW_BYTES = 64 * 2**20
NPZ_BYTES = 8 * 2**30  # of the arrays in use, unpacked
CLASS_MAP_BYTES = 16 * 2**20
DOCUMENTS = 100
TEXT_CHARACTERS = 200_000  # of one section of the user's own
TEXT_NESTING = 40  # a level of a list counts twice
LOGO_BYTES = 200_000
FIGURE_PIXELS = 80_000_000  # of one PNG or TIFF
PERIODS = 2_000  # of one backfill
MATURE_AFTER_DAYS = 10_000
PERIOD_BYTES = 60  # it is part of a history entry's file name
# Sums of counts stay exact in float64, and fourth powers of weights stay finite and above zero.
LARGEST_COUNT = 1e12
LARGEST_WEIGHT = 1e30
SMALLEST_WEIGHT = 1e-60
LARGEST_COST = 1e30
# Past this many distinct ids, repeats are counted in a sample of this many. Each takes 16 bytes.
TRACKED_IDS = 2_000_000
TRACKED_ID_PARTS = 100_000  # values of one column of a composite id
# Of the distinct answers that are abstentions, this many are counted one by one, and by their first characters.
TRACKED_ANSWERS = 20_000
ANSWER_LENGTH = 100
# Inputs above this size are streamed by `engine: auto`, and are not joined outside the memory engine.
IN_MEMORY_BYTES = 512 * 2**20
STREAMED_CUTS = 10_000_000
# `init` reads about so many rows, and tests its guesses on so many of them.
DRAFT_ROWS_READ = 20_000_000
DRAFT_ROWS_TESTED = 200_000
