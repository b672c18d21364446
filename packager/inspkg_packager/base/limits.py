"""Lists every size limit on input. The docs have the same table."""

IMAGE_PIXELS = 400_000_000
IMAGE_BYTES = 4 * 2**30
REGIONS = 1_000
TILES = 100_000  # in one frame
TABLE_ROWS = 1_000_000
TABLE_BYTES = 256 * 2**20
WORKBOOK_BYTES = 512 * 2**20  # unpacked
WORKBOOK_CELLS = 10_000_000  # from A1 to the farthest cell of each sheet
ANNOTATION_BYTES = 256 * 2**20
SHEET_ITEMS = 50_000  # parts or images in a feedback sheet
RECIPE_BYTES = 2**20
RECIPE_LEVELS = 32  # tables and lists inside each other
PATTERN_SECONDS = 0.5  # for the [part] pattern on one file name
PACKAGE_BYTES = 16 * 2**30
PACKAGE_FILES = 10_000
DOCUMENT_BYTES = 512 * 2**20  # each JSON file in a package
SIGNATURE_BYTES = 8 * 2**20
CARRIED_BYTES = 256 * 2**20  # an invitation, a receipts file, or a delivery without its package
CALL_BYTES = 32 * 2**20  # receipts that an agent sends, or what a server answers
SMALL_CALL_BYTES = 16 * 2**10  # any other request
SERVICE_BYTES = 256 * 2**20  # one request to the station service
SERVICE_REQUESTS = 16  # inspections that it holds at the same time
SERVICE_VIEWS = 64  # of one part
LABEL_CHARACTERS = 200  # a part, view or lot in such a request
REASON_CHARACTERS = 2_000
