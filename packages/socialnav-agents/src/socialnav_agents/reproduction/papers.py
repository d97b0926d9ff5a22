"""Each paper's tables and findings, with its own figures. They decide what is run."""

from typing import NamedTuple

SOCIAL, ALONE = "SocialObjectNav-v0", "ObjectNav-v0"
Figures = tuple[float | None, ...]  # one for each of a table's metrics


class Learner(NamedTuple):
    method: str
    env: str


class Score(NamedTuple):
    """One way to evaluate a learner or a baseline."""

    agent: str
    env: str
    split: str
    labels: str = "none"  # or "true" or "predicted"

    @property
    def folder(self) -> str:
        return "-".join(self[1:])


class Row(NamedTuple):
    label: str
    score: Score
    published: Figures = ()


class Table(NamedTuple):
    title: str
    metrics: tuple[str, ...]
    rows: list[Row]


class Finding(NamedTuple):
    """That the metric rises, or falls, from one score to the other."""

    claim: str
    metric: str
    before: Score
    after: Score
    rises: bool


class Paper(NamedTuple):
    title: str
    learners: dict[str, Learner]
    steps: dict[str, int]  # of a run, by scale
    tables: list[Table]
    findings: list[Finding]
    uses_small_dataset: bool  # or else generated houses
    chooses_checkpoint: bool  # by SPL on val, or else the last is scored

    @property
    def scores(self) -> list[Score]:
        in_tables = [row.score for table in self.tables for row in table.rows]
        in_findings = [score for each in self.findings for score in (each.before, each.after)]
        return [*dict.fromkeys([*in_tables, *in_findings])]


def _rows(
    label: str, agent: str, env: str, predicted: Figures, true: Figures = (), split: str = "test"
) -> list[Row]:
    return [
        Row(label, Score(agent, env, split, "predicted"), predicted),
        Row(label, Score(agent, env, split, "true"), true),
    ]


def _findings(
    claim: str, metric: str, before: str, after: str, env: str, rises: bool
) -> list[Finding]:
    return [
        Finding(claim, metric, Score(before, env, "test", x), Score(after, env, "test", x), rises)
        for x in ("predicted", "true")
    ]


_OBJ, _PLAIN = "obj_no_proximity", "social_no_proximity"
_FINDING, _AMONG_PEOPLE = ("success", "spl"), ("success", "spl", "human_collision", "psc_success")
_EXPLORING = "steps", "visit_count", "coverage_steps"
_OBJ_ALONE, _OBJ_SOCIAL = (0.1628, 0.057), (0.1225, 0.0478, 0.36, 0.121)
_PLAIN_SOCIAL = 0.134, 0.0524, 0.499, 0.132

THESIS = Paper(
    "Franzoso's thesis",
    {_OBJ: Learner("no_proximity", ALONE), _PLAIN: Learner("no_proximity", SOCIAL)}
    | {method: Learner(method, SOCIAL) for method in ("risk", "compass", "proximity")},
    steps={"laptop": 2_000_000, "gpu": 50_000_000, "paper": 125_000_000},
    tables=[
        Table(
            "Table 6.1: trained without people",
            _AMONG_PEOPLE,
            _rows("Scored alone", _OBJ, ALONE, (*_OBJ_ALONE, None, None))
            + _rows("Scored among people", _OBJ, SOCIAL, _OBJ_SOCIAL),
        ),
        Table(
            "Table 6.2: trained and scored without people",
            _FINDING,
            _rows("Unseen houses", _OBJ, ALONE, _OBJ_ALONE, (0.312, 0.118))
            + _rows("Training houses", _OBJ, ALONE, (0.352, 0.188), (0.46, 0.238), "train"),
        ),
        Table(
            "Table 6.3: scored among people",
            _AMONG_PEOPLE,
            _rows("Trained alone", _OBJ, SOCIAL, _OBJ_SOCIAL)
            + _rows("Trained among people", _PLAIN, SOCIAL, _PLAIN_SOCIAL),
        ),
        Table(
            "Table 6.4 and figure 6.1: scored without people",
            _FINDING + _EXPLORING,
            _rows("Trained alone", _OBJ, ALONE, _OBJ_ALONE)
            + _rows("Trained among people", _PLAIN, ALONE, (0.212, 0.078)),
        ),
        Table(
            "Table 6.5: the proximity tasks",
            _AMONG_PEOPLE,
            _rows("Neither", _PLAIN, SOCIAL, _PLAIN_SOCIAL)
            + _rows("Risk", "risk", SOCIAL, (0.148, 0.06, 0.4415, 0.1468))
            + _rows("Compass", "compass", SOCIAL, (0.0789, 0.0352, 0.4572, 0.0781))
            + _rows("Both", "proximity", SOCIAL, (0.128, 0.058, 0.494, 0.1267)),
        ),
        Table(
            "Table 6.6: the compass agent",
            _AMONG_PEOPLE,
            _rows(
                "Unseen houses",
                "compass",
                SOCIAL,
                (0.0938, 0.0379, 0.4197, 0.092),
                (0.165, 0.065, 0.4525, 0.1639),
            )
            + _rows(
                "Training houses",
                "compass",
                SOCIAL,
                (0.18, 0.0809, 0.38, 0.1776),
                (0.285, 0.1476, 0.3775, 0.2792),
                "train",
            ),
        ),
    ],
    findings=[
        *_findings("Risk helps", "success", _PLAIN, "risk", SOCIAL, True),
        *_findings("Risk helps", "human_collision", _PLAIN, "risk", SOCIAL, False),
        *_findings("The compass hurts", "success", _PLAIN, "compass", SOCIAL, False),
        *(
            finding
            for metric in _EXPLORING
            for finding in _findings(
                "Training among people shortens exploration", metric, _OBJ, _PLAIN, ALONE, False
            )
        ),
        *_findings("It helps even when nobody is there", "success", _OBJ, _PLAIN, ALONE, True),
        *_findings("It brings more collisions", "human_collision", _OBJ, _PLAIN, SOCIAL, True),
    ],
    uses_small_dataset=False,
    chooses_checkpoint=True,
)

_SEEN = {
    "random": (0.0, 0.0, 5.126),
    "forward": (0.026, 0.009, 5.094),
    "reactive": (0.126, 0.041, 4.523),
    "lstm": (0.247, 0.131, 3.199),
    "smt": (0.595, 0.345, 1.562),
    "smtsc": (0.883, 0.649, 0.403),
}
_UNSEEN = {
    "random": (0.0, 0.0, 7.842),
    "forward": (0.01, 0.004, 7.922),
    "reactive": (0.04, 0.001, 7.797),
    "lstm": (0.04, 0.002, 7.648),
    "smt": (0.04, 0.008, 7.518),
    "smtsc": (0.08, 0.039, 6.817),
}

SMTSC = Paper(
    "Campari et al.'s SMTSC",
    {method: Learner(method, ALONE) for method in ("smtsc", "smt", "lstm", "reactive")},
    steps={"laptop": 1_000_000, "gpu": 20_000_000, "paper": 20_000_000},
    tables=[
        Table(
            title,
            ("success", "spl", "dts"),
            [Row(agent, Score(agent, ALONE, split), own) for agent, own in published.items()],
        )
        for title, split, published in (
            ("Table 2: seen scenes", "test", _SEEN),
            ("Table 3: unseen scenes", "test_unseen", _UNSEEN),
        )
    ],
    findings=[
        Finding(claim, metric, Score(before, ALONE, split), Score(after, ALONE, split), True)
        for claim, metric, before, after, split in (
            ("Scene features help", "success", "smt", "smtsc", "test"),
            ("Scene features help", "spl", "smt", "smtsc", "test"),
            ("They help in unseen scenes", "success", "smt", "smtsc", "test_unseen"),
            ("The transformer beats an LSTM", "success", "lstm", "smt", "test"),
            ("An LSTM beats no memory", "success", "reactive", "lstm", "test"),
        )
    ],
    uses_small_dataset=True,
    chooses_checkpoint=False,
)
PAPERS = {"thesis": THESIS, "smtsc": SMTSC}
