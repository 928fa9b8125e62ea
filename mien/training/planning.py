"""The plan of a network's fit: what its schema, its shape and its settings came to, each with the reason."""

from collections.abc import Iterator

from mien.core.defaults import Choices
from mien.core.plan import Plan
from mien.core.trainer import Settings
from mien.data.schema import Schema
from mien.io.options import listed
from mien.training.initialise import Start
from mien.transforms import Bounds, Power

ASKED = "as asked"
WHY_EMISSION = {
    "gaussian": "the values are real numbers",
    "glitchy_gaussian": "the values are real numbers, and a recording can have glitches",
    "student_t": "real series can have spikes",
    "negative_binomial": "the values are small counts",
    "bernoulli": "the values are on or off",
    "keyboard": "the columns are a piano's keys",
    "count": "the rows are word counts, of which only the shares matter",
}
WHY_AUTOREGRESSION = {
    "shared": "one linear prediction serves all styles",
    "styled": "past frames act by style, as in the papers",
    "none": "the units carry the past",
}
Row = tuple[str, object, str]


def plan_of(starts: list[Start], settings: Settings, choices: Choices, emission: str, why_units: str) -> Plan:
    """`starts` has the network, and any sampler. `emission` is as the user gave it."""
    network = starts[0].network
    job = starts[0].job
    usual = Choices()
    shape, schema = network.pair.shape, network.schema

    def row(name: str, value: object, reason: str) -> Row:
        if choices.paper:
            return name, value, f"as in the papers' {choices.paper}, or as asked"
        return name, value, reason if getattr(choices, name) == getattr(usual, name) else ASKED

    rows: list[Row] = [("job", job.name, job.reason)]
    rows.append(("emission", shape.emission, WHY_EMISSION[shape.emission] if emission == "auto" else ASKED))
    rows += [row(*own) if hasattr(usual, own[0]) else own for own in _of_series(schema)]
    past = f"{shape.autoregression}, order {shape.order}"
    rows.append(row("autoregressive", past, WHY_AUTOREGRESSION.get(shape.autoregression, ASKED)))
    if shape.n_channels > 1:
        rows.append(row("coupled", shape.coupled, "channels err together" if shape.coupled else "little to gain"))
    units = " + ".join(map(str, shape.n_hidden))
    rows.append(row("n_hidden", units, why_units))
    rows.append(row("max_steps", settings.max_steps, "from the data's size; held-out frames may stop it sooner"))
    rows.append(row("gradient", "pathwise" if settings.is_pathwise else "nvil", "it learns this kind of data best"))
    if schema.classes:
        reason = "by the frame, from a labeller" if network.labeller else "one for each sequence, from a classifier"
        rows.append(("labels", listed(schema.classes), reason))
    if len(starts) > 1:
        rows.append(("generator", "the clips' own moments", "a free run of motion drifts"))
    return Plan.of(rows)


def _of_series(schema: Schema) -> Iterator[Row]:
    transforms, level = schema.transforms, schema.level
    if level:
        yield "long_memory", True, "each series is followed by its own level, trend and spread"
        seasons = [f"{period} steps" for period in level.periods]
        if "year" in schema.calendar.parts:
            seasons.append("the year")
        reason = "from the dates and the values" if schema.layout.details.get("clock") else "from the values"
        yield "seasons", ", ".join(seasons) or "none", reason
    elif schema.support in ("real", "tally") and schema.layout.kind in ("array", "table"):
        yield "long_memory", False, "these are styles or sensors, which a short autoregression serves as well"
    if transforms.find(Bounds):
        yield "nonnegative", True, "some channels never fell below zero"
    if power := transforms.find(Power):
        powers = [f"{own:g}" if own else "log" for own in sorted(set(power.power))]
        yield "power", ", ".join(powers), "the spread grows with the level"
    if schema.calendar.parts:
        yield "calendar", ", ".join(schema.calendar.parts), "the dates go through these often enough"
    if schema.calendar.country:
        yield "holidays", schema.calendar.country, ASKED
