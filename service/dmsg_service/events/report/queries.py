"""The report's SQL. Ids are held as hashes, which keeps ten million events small."""

from dmsg_service.events.records import EVENT_TYPES

EMPTY_PROMPTS_SHOWN = 20
HASHES = 2**64
ITEMS_AT_ONCE = 2_000_000

# Outside an experiment, each model counts as an arm.
COLUMNS = {
    "slates": """
        epoch_us(time) AS time, experiment, shares, model, seconds,
        CASE WHEN experiment IS NULL THEN model ELSE arm END AS arm,
        CASE WHEN "user" IS NOT NULL THEN hash("user") END AS person,
        [(hash(item) >> 32)::UINTEGER FOR item IN items] AS items,
        CASE WHEN len(items) = 0 THEN prompt END AS empty_prompt
    """,
    "events": f"""
        (hash(item) >> 32)::UINTEGER AS item, list_position({list(EVENT_TYPES)}, type)::TINYINT AS type
    """,
}
# Each figure that is a rate: what is counted, and what it is divided by.
RATES = {
    **{kind: (f"n_{kind}", "n_slates") for kind in EVENT_TYPES},
    "repeated": ("n_repeated", "n_known_items"),
    "empty": ("n_empty", "n_slates"),
}

_EVENT_COUNTS = ", ".join(
    f"count(*) FILTER (type = {number}) AS n_{kind}" for number, kind in enumerate(EVENT_TYPES, 1)
)
_EVENT_SUMS = ", ".join(f"coalesce(sum(n_{kind}), 0) AS n_{kind}" for kind in EVENT_TYPES)
_RATE_SUMS = ", ".join(
    f"[sum({a}), sum({b}), sum({a} * {a}), sum({a} * {b}), sum({b} * {b})]::DOUBLE[] AS {name}"
    for name, (a, b) in RATES.items()
)

PREPARE = f"""
    CREATE TABLE arms AS
    SELECT row_number() OVER ()::INTEGER AS arm_number, * FROM (
        SELECT experiment, shares, arm, min(time) AS first, max(time) AS last,
            list(DISTINCT model) AS models, count(*) - count(person) AS without_user
        FROM slates GROUP BY experiment, shares, arm
    );

    CREATE VIEW served AS
    SELECT arm_number, slate, person, items, seconds, person IS NOT NULL OR s.experiment IS NULL AS counts
    FROM slates s JOIN arms a
        ON s.experiment IS NOT DISTINCT FROM a.experiment AND s.shares IS NOT DISTINCT FROM a.shares
        AND s.arm IS NOT DISTINCT FROM a.arm;

    CREATE TABLE distinct_events AS SELECT DISTINCT slate, item, type FROM events;
    DROP TABLE events;

    CREATE TABLE reactions AS
    SELECT arm_number, person, counts, count(*) AS n_events, {_EVENT_COUNTS}
    FROM served JOIN distinct_events USING (slate) WHERE list_contains(items, item)
    GROUP BY arm_number, person, counts;

    CREATE TABLE seen AS
    SELECT arm_number, person, items FROM served WHERE person IS NOT NULL ORDER BY person;

    CREATE TABLE repeats (arm_number INTEGER, person UBIGINT, n_known_items BIGINT, n_repeated BIGINT);
"""
# One part of the users at a time fits in memory, which is quicker than all of them on disk.
ADD_REPEATS = """
    INSERT INTO repeats
    SELECT arm_number, person, count(*), count(*) - count(DISTINCT item)
    FROM (SELECT arm_number, person, unnest(items) AS item FROM seen WHERE person BETWEEN $first AND $last)
    GROUP BY arm_number, person
"""
COUNT_PARTS = f"SELECT 1 + coalesce(sum(len(items)), 0)::BIGINT // {ITEMS_AT_ONCE} FROM seen"
SUM_PEOPLE = f"""
    CREATE TABLE people AS
    SELECT arm_number, person, sum(n_slates) AS n_slates, sum(n_empty) AS n_empty, {_EVENT_SUMS},
        coalesce(sum(n_known_items), 0) AS n_known_items, coalesce(sum(n_repeated), 0) AS n_repeated
    FROM (
        SELECT arm_number, person, count(*) AS n_slates, count(*) FILTER (len(items) = 0) AS n_empty
        FROM served WHERE counts GROUP BY arm_number, person
        UNION ALL BY NAME FROM reactions WHERE counts
        UNION ALL BY NAME FROM repeats
    ) GROUP BY arm_number, person
"""
ARMS = f"""
    FROM arms
    LEFT JOIN (
        SELECT arm_number, count(person) AS users, {_RATE_SUMS} FROM people GROUP BY arm_number
    ) USING (arm_number)
    LEFT JOIN (
        SELECT arm_number, quantile_cont(seconds, [0.5, 0.95, 0.99]) AS latency FROM served
        WHERE counts GROUP BY arm_number
    ) USING (arm_number)
    ORDER BY first, arm
"""
PEOPLE_IN_SEVERAL_ARMS = """
    SELECT experiment, count(*) FROM (
        SELECT experiment FROM people JOIN arms USING (arm_number) WHERE experiment IS NOT NULL
        GROUP BY experiment, shares, person HAVING count(*) > 1
    ) GROUP BY experiment ORDER BY experiment
"""
STRAY_EVENTS = "SELECT (SELECT count(*) FROM distinct_events) - coalesce(sum(n_events), 0) FROM reactions"
EMPTY_PROMPTS = rf"""
    SELECT lower(trim(regexp_replace(empty_prompt, '\s+', ' ', 'g'))) AS prompt, count(*) AS slates
    FROM slates WHERE trim(empty_prompt) <> ''
    GROUP BY prompt ORDER BY slates DESC, prompt LIMIT {EMPTY_PROMPTS_SHOWN}
"""
