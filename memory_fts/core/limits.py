"""Size limits and defaults. Text is counted in characters. docs/guarantees.md lists the limits."""

CONTENT = 100_000
QUERY = 100_000
NOTE = 10_000  # intent, source_id and the context of a vote
NAME = 200  # an id, a tag or a project
TITLE = 80  # a title or a cue
CUES = 8
PATH = 1_000
LIST = 100  # tags, files, or ids in one argument
RECALL_RESULTS = 50
TAUGHT_WORDS = 32  # the most `learned_words` of one memory, and the most `rejected_words`
IMPORT_RECORD = 8_000_000
NOTE_LINES = 200_000  # The Markdown parser needs about a kilobyte of memory for each line.
TABLE_COLUMNS = 16_384  # as many as a spreadsheet has
IMPORT_NESTING = 50
MESSAGE_BYTES = 4 * 1024 * 1024  # one MCP request, on stdio or HTTP

MIN_TOKENS = 30
REPLY_TOKENS = 8_000  # A reply stays under 10,000 tokens even if the estimate is a fifth too low.
BRIEF_TOKENS = 800
START_TOKENS = 2_500  # the default of MEMORY_BRIEF_TOKENS

LOW_TRUST = 0.5  # A memory is low-trust if its source_trust or confidence is below this.

LOCK_WAIT_SECONDS = 10.0
