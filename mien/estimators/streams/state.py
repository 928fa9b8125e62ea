"""A stream's state as the contents of a model file: JSON, in which arrays and our own records are tagged."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import torch

from mien.core.network import Network
from mien.core.past import Past
from mien.core.reading import Before, Burst, Reader
from mien.data.time_axis import TimeAxis, Times
from mien.estimators.streams.alarms import LiveAlarms
from mien.estimators.streams.clock import StreamClock
from mien.series.alarms.ranges import Watch
from mien.series.alarms.watching import Watcher
from mien.storage.model_file import Arrays

# A file can make these records and no others. Their tags and the names of their fields are part of the format.
RECORDS: dict[str, Any] = {
    "past": Past,
    "reader": Reader,
    "before": Before,
    "burst": Burst,
    "clock": StreamClock,
    "axis": TimeAxis,
    "times": Times,
    "alarms": LiveAlarms,
    "watcher": Watcher,
    "watch": Watch,
}
TAGS = {kind: tag for tag, kind in RECORDS.items()}
# The names in the file, where they are not the fields' own.
STORED_AS = {"network": "fitted"}
FIELD_OF = {stored: name for name, stored in STORED_AS.items()}


def pack_state(value: Any, arrays: Arrays, network: Network) -> Any:
    """A pair of a tag and its content. The value's arrays join `arrays`."""
    if value is network or value is network.schema:
        return ["model" if value is network else "schema", None]
    if isinstance(value, np.ndarray | torch.Tensor):
        array = value.numpy(force=True) if isinstance(value, torch.Tensor) else value
        name = f"state.{len(arrays)}"
        arrays[name] = array.astype(np.int64) if array.dtype.kind in "mM" else array
        return ["tensor" if isinstance(value, torch.Tensor) else "array", [name, str(array.dtype)]]
    if type(value) in TAGS or isinstance(value, dict):
        named = {field.name: getattr(value, field.name) for field in fields(value)} if is_dataclass(value) else value
        named = named if isinstance(named, dict) else named._asdict()
        content = {STORED_AS.get(key, key): pack_state(part, arrays, network) for key, part in named.items()}
        return [TAGS.get(type(value), "dict"), content]
    if isinstance(value, tuple | list):
        return ["list" if isinstance(value, list) else "tuple", [pack_state(item, arrays, network) for item in value]]
    return ["plain", value]


def unpack_state(packed: Any, arrays: Arrays, network: Network) -> Any:
    tag, content = packed
    if tag in ("array", "tensor"):
        array = arrays[content[0]].astype(content[1])
        return array if tag == "array" else torch.tensor(array, device=network.pair.model.label_log_prior.device)
    if tag in ("tuple", "list"):
        items = [unpack_state(item, arrays, network) for item in content]
        return items if tag == "list" else tuple(items)
    if tag in RECORDS or tag == "dict":
        parts = {FIELD_OF.get(key, key): unpack_state(part, arrays, network) for key, part in content.items()}
        return RECORDS.get(tag, dict)(**parts)
    return {"model": network, "schema": network.schema, "plain": content}[tag]
