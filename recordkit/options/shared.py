"""The options that several commands or targets take."""

from __future__ import annotations

from recordkit.core.errors import UsageError
from recordkit.core.limits import DEFAULT_MAX_LOSS
from recordkit.options.option import Option, choice_option, count_option, path_option

_TASKS = ("detection", "classification", "segmentation")


def _percentage(value: float) -> float:
    if not 0 <= value <= 100:
        raise UsageError(f"--max-loss is a percentage from 0 to 100, not {value}")
    return value


IMAGES = path_option("images", "The folder of the images, if it is not in a usual place.", "DIR", topic="input")
COLUMNS: Option[str | None] = Option(
    "columns",
    str,
    None,
    "The columns of a CSV that has no header or an unknown one, as in filename,xmin,ymin,xmax,ymax,class.",
    "NAMES",
    parse=lambda given: given if isinstance(given, str) else ",".join(given),
    topic="input",
)
IMAGE_SET: Option[str | None] = Option(
    "image_set", str, None, "Convert only this split or image list.", "NAME", topic="choosing"
)
MASKS = Option("masks", bool, False, "Write instance masks.", topic="output")
KEYPOINTS = Option("keypoints", bool, False, "Write keypoints.", topic="output")
KEEP_EMPTY = Option("keep_empty", bool, False, "Keep images that are annotated as having no objects.", topic="choosing")
KEEP_UNLABELLED = Option(
    "keep_unlabelled",
    bool,
    False,
    "Keep images without an annotation file too, as backgrounds. It includes --keep-empty.",
    implies=(KEEP_EMPTY,),
    topic="choosing",
)
SEED = Option("seed", int, 0, "The seed of the shuffle and of other random choices.", "N", topic="arranging")
FAST = Option("fast", bool, False, "Check image headers only; decode nothing.", topic="checking")
STRICT = Option("strict", bool, False, "Write nothing if anything is refused or dropped.", topic="checking")
MAX_LOSS = Option(
    "max_loss",
    float,
    DEFAULT_MAX_LOSS,
    "Write nothing if a larger share of the images or boxes would be lost.",
    "PERCENT",
    parse=_percentage,
    topic="checking",
)
OVERWRITE = Option("overwrite", bool, False, "Replace existing output.", topic="output")
RESUME = Option("resume", bool, False, "Keep the shards that an interrupted run has finished.", topic="running")
JOBS = count_option("jobs", "Worker processes; by default one for each usable core.", topic="running")
RAY: Option[str | None] = Option(
    "ray", str, None, "Run on this Ray cluster; 'auto' finds it.", "ADDRESS", topic="running"
)
QUIET = Option("quiet", bool, False, "Show no progress.", flags=("--quiet", "-q"), topic="running")
NEAR_DUPLICATES = Option(
    "near_duplicates", bool, False, "Also find copies of an image that were resized or saved anew.", topic="checking"
)
READ_AS = choice_option(
    "task", "Which annotations to read, in a folder that has several kinds.", lambda: _TASKS, topic="input"
)
