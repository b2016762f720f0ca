"""What a log teaches: for each request, the items that someone clicked, added or bought."""

from collections.abc import Iterator
from dataclasses import dataclass

from dmsg.errors import DataError
from dmsg_service.events.database import Database

COLUMNS = {
    "slates": """
        epoch_us(time) AS time, "user", coalesce(prompt, '') AS prompt, items, titles,
        list_concat(context, include) AS given
    """,
    "events": "item, type",
}
DAY_US = 86_400_000_000
ROWS_AT_ONCE = 10_000

TITLES = """
    SELECT item, arg_max(title, time)
    FROM (SELECT unnest(items) AS item, unnest(titles) AS title, time FROM slates)
    GROUP BY item ORDER BY item
"""
# A click on an item that was then skipped is no vote for it. Someone who asks again on the same day is still
# filling one list, so those slates become one.
CHOICES = f"""
    CREATE TABLE choices AS
    WITH liked AS (
        SELECT slate, item FROM events GROUP BY slate, item
        HAVING bool_or(type IN ('add', 'purchase')) OR NOT bool_or(type = 'skip')
    )
    SELECT prompt, given, list(item ORDER BY time, list_position(items, item)) AS chosen, min(time) AS began
    FROM slates JOIN liked USING (slate) WHERE list_contains(items, item)
    GROUP BY coalesce("user", slate::VARCHAR), time // {DAY_US}, prompt, given
"""


@dataclass(frozen=True)
class Engagement:
    titles: dict[str, str]  # the latest of each item that was ever shown
    count: int
    choices: Iterator[tuple[str, list[str]]]  # prompt and ids, oldest first; the request's own ids lead


def find_engagement(database: Database) -> Engagement:
    sql = database.sql
    sql.execute(CHOICES)
    ((count,),) = sql.sql("SELECT count(*) FROM choices").fetchall()
    if not count:
        raise DataError("no logged slate has a click, add or purchase: send them to POST /events")
    return Engagement(dict(sql.sql(TITLES).fetchall()), count, _choices(database))


def _choices(database: Database) -> Iterator[tuple[str, list[str]]]:
    found = database.sql.execute("SELECT prompt, given, chosen FROM choices ORDER BY began, prompt")
    while rows := found.fetchmany(ROWS_AT_ONCE):
        for prompt, given, chosen in rows:
            yield prompt, [*given, *chosen]
