"""The plan of a network's fit. The job is chosen here, and every later stage asks the job."""

from mien.animation.jobs import MotionJob
from mien.core.jobs import Job, Start
from mien.core.plan import ASKED, WHY_EMISSION, Choices, Plan, Row
from mien.core.trainer import Settings
from mien.data.sequences import Sequences
from mien.data.windows import Corpus
from mien.io.options import listed
from mien.labels.frames import has_bouts
from mien.series.jobs import LevelJob
from mien.series.rules import choose_schema
from mien.series.transforms.level import level_of
from mien.training.published import PaperJob, PaperMotionJob, published_schema

# With so many sequences to a class, the job is to label them.
SEQUENCES_A_CLASS = 3
WHY_AUTOREGRESSION = {
    "shared": "one linear prediction serves all styles",
    "styled": "past frames act by style, as in the papers",
    "none": "the units carry the past",
}


def job_for(data: Sequences, choices: Choices) -> Job:
    """What the data is, and so whose rules fit it."""
    if choices.paper:
        row = "job", choices.paper, "as published"
        kind = PaperMotionJob if data.layout.kind == "motion" else PaperJob
        return kind(choices, Corpus(data, published_schema(data, choices)), (row,), needs_units=True)
    schema, rows = choose_schema(data, choices)
    corpus = Corpus(data, schema)

    def job(kind: type[Job], name: str, reason: str, **rules: bool) -> Job:
        return kind(choices, corpus, (("job", name, reason), *rows), **rules)

    if schema.layout.kind == "motion":
        has_sampler = choices.autoregressive == "auto"
        source = "the clips' own moments" if has_sampler else "free runs"
        reason = f"the frames are poses of a skeleton; samples come from {source}"
        return job(MotionJob, "motion", reason, is_brief=has_sampler, needs_units=True)
    if schema.support == "count":
        return job(Job, "topics", "the rows are word counts", needs_units=True)
    has_level = level_of(schema) is not None
    has_labels = choices.n_regimes or has_bouts(corpus) or 0 < SEQUENCES_A_CLASS * len(schema.classes) <= len(data)
    # The labels of dated series only sort them.
    if has_labels and not (has_level and corpus.is_dated):
        reason = "frames have labels, or each label has several sequences"
        return job(LevelJob if has_level else Job, "labels", reason, is_brief=True)
    if has_level:
        return job(LevelJob, "series", "each channel goes on from its own past")
    return job(Job, "sequences", "frames are predicted and generated, by style where there are labels")


def plan_of(start: Start, settings: Settings, why_units: str) -> Plan:
    """The job's rows, and what its start and its settings came to."""
    job, shape, classes = start.job, start.network.pair.shape, start.job.schema.classes
    what_job, *of_values = job.rows
    rows: list[Row] = [what_job]
    if classes:
        reason = "by the frame, from a labeller" if start.network.labeller else "one for each sequence"
        rows.append(("labels", listed(classes), reason))
    if start.network.labeller:
        rows += start.network.labeller.plan_rows(start.network.schema)
    rows.append(("emission", shape.emission, WHY_EMISSION.get(shape.emission, ASKED)))
    rows += of_values
    rows.append(("autoregressive", shape.autoregression, WHY_AUTOREGRESSION[shape.autoregression]))
    is_validated = shape.is_real and shape.past.learned
    rows.append(("order", shape.order, "the best by cross-validation" if is_validated else "usual for such values"))
    if shape.n_channels > 1:
        rows.append(("coupled", shape.coupled, "channels err together" if shape.coupled else "little to gain"))
    rows.append(("n_hidden", " + ".join(map(str, shape.n_hidden)), why_units))
    why_steps = "from the data's size; held-out frames may stop it sooner"
    rows.append(("max_steps", settings.max_steps, why_steps if settings.max_steps else "the closed forms are enough"))
    rows.append(("gradient", "pathwise" if settings.is_pathwise else "nvil", "it learns this kind of data best"))
    return Plan.of((name, value, _credited(job.choices, name, reason)) for name, value, reason in rows)


def _credited(choices: Choices, name: str, reason: str) -> str:
    """The rule's own reason, unless the user or a paper settled the entry."""
    if not hasattr(choices, name):
        return reason
    if choices.paper:
        return f"as in the papers' {choices.paper}, or as asked"
    return reason if getattr(choices, name) == getattr(Choices(), name) else ASKED
