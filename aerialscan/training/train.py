"""Making a model: load the data, fit the network, export it."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import torch

from aerialscan.errors import DataError, ModelError, UsageError
from aerialscan.inference.cores import usable_cores
from aerialscan.inference.model import Model, locate
from aerialscan.labels.folders import Folder
from aerialscan.options import ScanOptions
from aerialscan.results.classes import BACKGROUND
from aerialscan.results.files import check_new
from aerialscan.training import tuning
from aerialscan.training.cars.chips import ChipLesson
from aerialscan.training.cars.lesson import CarLesson
from aerialscan.training.cars.networks import Cascade
from aerialscan.training.data_sets import DataSet, named_by
from aerialscan.training.export.model import export
from aerialscan.training.export.weights import save_weights
from aerialscan.training.loop import Checkpoint, Lesson, batch, fit
from aerialscan.training.start import Start, starting_point
from aerialscan.training.surfaces.heads import spare_the_rest
from aerialscan.training.surfaces.lesson import SurfaceLesson
from aerialscan.training.teacher import Teacher

log = logging.getLogger(__name__)

_CALIBRATION_BATCHES = 4
Report = Callable[[str], object]


@dataclass(frozen=True)
class TrainOptions:
    """Each field is the keyword of `aerialscan.train` with the same name."""

    recipe: str | Path | None = None
    start: str | Path | None = None
    classes: tuple[str, ...] = ()
    minutes: float | None = None
    threads: int | None = None
    device: str = "cpu"
    overwrite: bool = False


def train_model(
    task: str, folders: Sequence[Folder], path: Path, options: TrainOptions, report: Report
) -> None:
    """After Ctrl-C it saves what it has, and then raises KeyboardInterrupt."""
    _check(path, options)
    with _threads(options.threads or usable_cores()):
        start = starting_point(task, options.start, options.recipe, options.classes)
        paths = [str(folder.path.resolve()) for folder in folders]
        run = repr((start.recipe, start.parent and start.parent.digest, start.classes.names, paths))
        checkpoint = Checkpoint(path.with_suffix(".checkpoint"), run)
        # A folder's name means something only to a recipe that the user asked for.
        data = named_by(start.recipe, folders) if options.recipe else [DataSet(folder) for folder in folders]
        if options.start and not options.recipe:
            finished = _fine_tune(start, data, checkpoint, options, report)
        else:
            finished = _follow_recipe(start, data, checkpoint, options)
    if not finished:
        flag = " with --overwrite" if path.exists() else ""
        report(f"To go on from {checkpoint.path}, repeat the command{flag}")
        raise KeyboardInterrupt
    checkpoint.path.unlink()


def _check(path: Path, options: TrainOptions) -> None:
    if path.suffix != ".onnx":
        raise UsageError(f"-o {path} must end in .onnx")
    if options.device not in ("cpu", "cuda"):
        raise UsageError(f"--device {options.device} cannot train: choose cpu or cuda")
    if options.device == "cuda" and not torch.cuda.is_available():
        raise ModelError("--device cuda finds no GPU: install NVIDIA's driver and PyTorch's CUDA build")
    for output in (path, path.with_suffix(".safetensors")):
        check_new(output, options.overwrite)


@contextmanager
def _threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(count)
    cv2.setNumThreads(0)  # crops are too small to share out
    try:
        yield
    finally:
        torch.set_num_threads(before[0])
        cv2.setNumThreads(before[1])


def _follow_recipe(
    start: Start, data: Sequence[DataSet], checkpoint: Checkpoint, options: TrainOptions
) -> bool:
    if not start.parent and not checkpoint.path.exists():
        start.network.load_pretrained()
    lesson = load_lesson(data, start, _teacher_of(start) if options.recipe else None)
    _check_own_classes(lesson, data, options)
    if finished := fit(start.network, lesson, start.recipe, checkpoint, options.minutes, options.device):
        write_model(start, lesson, checkpoint.path.with_suffix(".onnx"))
    return finished


def _teacher_of(start: Start) -> Teacher | None:
    recipe = start.recipe
    if not recipe.teacher:
        return None
    model = Model.load(recipe.teacher, recipe.task)
    known = model.metadata.classes.names
    if model.metadata.pixel_m != recipe.pixel_m or start.classes.names[: len(known)] != known:
        raise ModelError(
            f"the teacher {recipe.teacher} has another pixel size or other classes: choose another"
        )
    return Teacher(model)


def _fine_tune(
    start: Start, data: Sequence[DataSet], checkpoint: Checkpoint, options: TrainOptions, report: Report
) -> bool:
    recipe, network, path = start.recipe, start.network, checkpoint.path.with_suffix(".onnx")
    assert start.parent and options.start
    network.keeps_statistics = True
    memory = Teacher(start.parent, on_unlabelled_ground=False) if recipe.task == "segment" else None
    lesson = load_lesson([data_set.part("train") for data_set in data], start, memory)
    _check_own_classes(lesson, data, options)
    if isinstance(lesson, SurfaceLesson):
        spare_the_rest(network, set(map(start.classes.value, lesson.labelled_classes())) - {BACKGROUND})
    validation = [data_set.part("validation") for data_set in data]
    try:
        best = tuning.Best(network, load_lesson(validation, start, memory), recipe.batch)
    except DataError:
        raise DataError(
            f"{data[0].folder.path} has too few labels to hold some back: "
            "check a hectare or more, 100 m across"
        ) from None

    held_back = [data_set.folder for data_set in validation]
    scanning = ScanOptions(threads=options.threads, allow_coarse=True)
    before = None
    if start.classes == start.parent.metadata.classes:  # a model cannot be blamed for a class that it lacks
        before = tuning.errors(recipe.task, locate(options.start, recipe.task), held_back, scanning)
        report(f"Before, on the ground held back: {before.words}")
    minutes = options.minutes or tuning.MINUTES
    gentle = replace(recipe, learning_rate=recipe.learning_rate * tuning.RATE_SHARE)
    finished = fit(network, lesson, gentle, checkpoint, minutes, options.device, best)
    best.settle()
    write_model(start, lesson, path)
    after = tuning.errors(recipe.task, path, held_back, scanning)
    report(f"After, on the ground held back: {after.words}")
    if before and after.wrong >= before.wrong:
        log.warning("%s is no better than %s: keep to that one, or check more ground", path, options.start)
    return finished


def _check_own_classes(lesson: Lesson, data: Sequence[DataSet], options: TrainOptions) -> None:
    if isinstance(lesson, SurfaceLesson) and options.classes:
        labelled = lesson.labelled_classes()
        for name in options.classes:
            if name.strip().lower() not in labelled:
                raise DataError(
                    f"{data[0].folder.path} has no polygon of the class {name} to learn from: "
                    "draw several, or check its spelling in --classes"
                )


def load_lesson(data: Sequence[DataSet], start: Start, teacher: Teacher | None = None) -> Lesson:
    if start.recipe.task == "segment":
        return SurfaceLesson(data, start.recipe, start.classes, teacher)
    if isinstance(start.network, Cascade):
        return ChipLesson(data, start.recipe, start.network, teacher)
    return CarLesson(data, start.recipe, start.network, teacher)


def write_model(start: Start, lesson: Lesson, path: Path) -> None:
    def typical(source: Lesson) -> list[torch.Tensor]:
        return [batch(source, start.recipe.batch, seed)[0] for seed in range(_CALIBRATION_BATCHES)]

    crops, chips = (
        (typical(lesson.crops), typical(lesson)) if isinstance(lesson, ChipLesson) else (typical(lesson), [])
    )
    export(start.network, start.metadata(path.stem), path, start.recipe.int8, crops, chips)
    save_weights(start.network, start.recipe, path)
