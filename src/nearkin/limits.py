"""The largest input that nearkin takes. Past a limit it refuses at once; see docs/limits.md."""

MAX_COLUMNS = 100_000
MAX_CLASSES = 10_000
MAX_KNN_CLASSES = 1_000_000
MAX_LEVELS = 1_000_000
MAX_CELL_CHARACTERS = 1_000_000
MAX_LINE_BYTES = 16_000_000
MAX_TABLE_CELLS = 500_000_000
MAX_SHEET_CELLS = 50_000_000
MAX_UNPACKED_WHOLE_BYTES = 2 * 2**30  # a workbook, or another file that is parsed in one piece
MAX_UNPACKED_TABLE_BYTES = 32 * 2**30
MAX_UNPACKED_MODEL_BYTES = 16 * 2**30
MAX_VIEW_CELLS = 1_000_000_000
MAX_SWEEP_CELLS = 500_000_000  # values of k × test rows × classes, in choose_k
MAX_GROUPS_COMPARED = 1_000  # values of the column given to --by
MAX_RADIUS_NEIGHBORS = 250_000_000
MAX_SPACES_TESTED = 1_000_000
MAX_ARITHMETIC_CELLS = 250_000_000
MAX_IMPUTED_COORDINATES = 8_192
MAX_REQUEST_BYTES = 32 * 2**20
MAX_REQUEST_ANSWERS = 5_000_000  # cells of predictions, in one request to the server
MAX_EXPLAINED_ROWS = 1_000  # in one request
