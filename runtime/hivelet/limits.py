"""Defines every documented limit. docs/reference/limits.md lists them for users."""

MIB = 1024 * 1024
GIB = 1024 * MIB

VALUE_BYTES = 4 * MIB
# A2A's protobuf allows 100 nested messages, and each level of JSON uses three of them.
VALUE_NESTING = 30
VALUE_CONTAINERS = 250_000
ENVELOPE_BYTES = MIB
ENVELOPE_VALUES = 100_000
"""The bytes and the JSON values that a request may have in addition to the one value that it carries."""
CHECK_SECONDS = 2
CHECK_BYTES = 96 * MIB
"""The CPU time and the memory allowed for applying one schema, or for evaluating all the rules on one action."""
HELD_BYTES = 64 * MIB
"""The memory that one namespace's requests may hold in a gateway. Its workers' requests may hold as much again."""
JOURNAL_ENTRIES = 10_000
JOURNAL_BYTES = 32 * MIB
TRACE_BYTES = 32 * MIB
"""What a task's record keeps of its prompts and its tools' arguments. Each message counts once."""
SEARCHED_REQUEST_CHARACTERS = 500
SEARCHED_RESULT_CHARACTERS = 300
HIDDEN_SECRETS = 256
"""How many values of Secrets a namespace's run history redacts. Only values that agents' code has passed on count."""
REASON_CHARACTERS = 2_000
CHAT_SECONDS = 30 * 86_400
MARKDOWN_CHARACTERS = 200_000
FILE_BYTES = 32 * MIB
FILES = 5_000
INPUT_FILES_BYTES = 64 * MIB
RUN_FILES_BYTES = 256 * MIB
LARGE_FILE_BYTES = 4 * GIB
LARGE_RUN_FILES_BYTES = 16 * GIB
PART_BYTES = 4 * MIB
REPLY_BYTES = 16 * MIB
LINK_REQUEST_BYTES = 20 * MIB
LINK_FRAME_BYTES = 256 * 1024
"""The most that a worker can make a gateway buffer without asking first. A longer request comes in several frames."""
REQUEST_BYTES = 96 * MIB
HEAD_BYTES = 128 * 1024
JSON_BODY_BYTES = 16 * MIB
"""The size of a request without its files. Spaces and escapes can make it several times as long as its value."""
MANIFEST_BYTES = 4 * MIB
CASES_BYTES = 64 * MIB
CODE_BYTES = 960 * 1024
PLAN_TASKS = 1_000
PLAN_RETRIES = 20
PLAN_ROUNDS = 20
RULES = 500
RULE_CHARACTERS = 4_000
SERVER_TOOLS = 2_000
SERVER_SESSIONS = 10
"""How many processes of a ToolServer's `command` run at one time, unless its manifest says otherwise."""
SERVER_START_SECONDS = 300
ELICITATION_SECONDS = 3_600
OPENAPI_SECONDS = 60
OPENAPI_MEMORY_BYTES = 448 * MIB
PACKAGES_BYTES = 8 * GIB
INSTALL_SECONDS = 1_800
EVENT_BYTES = 256 * 1024
SCHEMA_BYTES = 64 * 1024
SCHEMA_VERSIONS = 100
SCHEMA_TYPES = 1_000
DEAD_LETTERS = 10_000
DEAD_LETTER_SECONDS = 14 * 86_400
HISTORY_BYTES = 16 * MIB
OPEN_TURNS = 1_000
SHORT_WAIT_SECONDS = 60
THREAD_SECONDS = 30 * 86_400
SESSION_SECONDS = 365 * 86_400
KEPT_VALUES = 1_000
KEPT_VALUE_BYTES = 256 * 1024
"""The number of keys in a run's working memory or a session, and the size of each value."""
MEMORY_BYTES = MIB
MEMORY_METADATA_BYTES = 4 * 1024
USAGE_GROUPS = 100_000
LEDGER_DAYS = 400
"""How long a day's spend is kept, which is a little over 13 months."""
REPLICA_SECONDS = 30
MEMORY_CHUNKS = 250_000
VECTOR_CACHE_BYTES = 128 * MIB
QUERY_CHARACTERS = 2_000
PUSH_CONFIGS = 10
WAIT_SECONDS = 10 * 365 * 86_400
PROGRESS_CHARACTERS = 2_000
OUTPUT_BYTES = 64 * 1024
TASK_DECISIONS = 1_000
ATTEMPTS = 3
RESULT_CHARACTERS = 32_000
"""The most of one tool result that a message or a journal entry holds. A longer result is stored as a file."""
PROMPT_TEXT_BYTES = 16 * MIB
PROMPT_MEDIA_BYTES = 24 * MIB
PROMPT_PICTURES = 100
"""The text of the files in one model call, and the size and the number of its pictures and PDFs."""
NATIVE_PDF_PAGES = 100
OUTPUT_TRIES = 3
MODEL_PROGRAM_SECONDS = 60
RANKED_MODELS = 10
LEARNING_SECONDS = 7 * 86_400
PROBE_SAMPLES = 200
PARK_SECONDS = 1
FEW_WAITS, STAY_SECONDS = 20, 0.1
"""A task with more than a few waits stays on its worker before it is parked, for this long for each of them."""
WORKER_SLOTS = 32
WORKER_MODEL_WAITS = 500
"""How many more tasks a worker may have that are waiting for a model's reply."""
TASKS_PER_REPLICA = 10
OPEN_SCHEDULED_RUNS = 100
"""The number of unfinished runs that one schedule may have, if it allows them to overlap."""
ZOMBIE_IDLE_SECONDS = 600


def mib(size: int) -> str:
    """Formats a number of bytes in KiB, MiB or GiB, for a message."""
    if size >= 1000 * MIB:
        return f"{size / GIB:.3g} GiB"
    return f"{size / MIB:.3g} MiB" if size >= MIB else f"{size / 1024:.0f} KiB"
