"""`pcodec train`."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from pcodec.cli import options as shared
from pcodec.cli.printing import print_json, progress_bar, say, tracker
from pcodec.errors import OptionError
from pcodec.model.names import CAPSULE, NETWORKS, PAPER_NETWORKS
from pcodec.outputs import Guard, names_a_folder

if TYPE_CHECKING:
    import torch

    from pcodec.arrays import Floats
    from pcodec.training.checkpoint import Figures, State
    from pcodec.training.recipe import Recipe
    from pcodec.training.run import Outputs

ALL_CURVES = "curves.png"


def train(
    dataset: Annotated[
        str | None,
        Option(metavar="NAME|DIR", help="modelnet10, modelnet40, shapenet16, shapenet55, or a folder of clouds."),
    ] = None,
    data: shared.Data = None,
    model: Annotated[
        list[str] | None,
        Option(metavar="NAME", help=f"{', '.join(NETWORKS)}, or paper for the last six. May be repeated."),
    ] = None,
    recipe: Annotated[Path | None, Option(metavar="FILE", help="A TOML file of settings. Options override it.")] = None,
    output: shared.Output = None,
    epochs: Annotated[int | None, Option(metavar="N", help="Passes over the data set. 100 by default.")] = None,
    batch_size: Annotated[int | None, Option(metavar="N", help="Clouds a step, over all processes.")] = None,
    learning_rate: Annotated[float | None, Option(metavar="RATE", help="The optimiser's highest rate.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Fixes the first weights, the batches and the noise.")] = None,
    start_from: Annotated[str | None, Option(metavar="FILE|shipped", help="Fine-tune these weights.")] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on from the checkpoint beside the output, if there is one.")
    ] = False,
    device: shared.DeviceName = "auto",
    force: shared.Force = False,
    quiet: shared.Quiet = False,
    json: shared.Json = False,
) -> None:
    """Train a network, and write weights that compress, decompress and bench can use.

    `pcodec train --dataset my_clouds/ --start-from shipped --epochs 10 -o mine.safetensors`

    `pcodec train --dataset modelnet10 --model paper -o paper/` trains the paper's six networks.
    """
    from pcodec.training.recipe import Source

    if resume and force:
        raise OptionError("--resume and --force contradict each other")
    given = {
        "epochs": epochs,
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "seed": seed,
        "start_from": start_from,
    }
    recipes = _recipes(model or [], recipe, given | {"sources": (Source(dataset),) if dataset else None})

    from pcodec.training import run
    from pcodec.training.curve import save_curves
    from pcodec.training.sources import load_sources

    in_folder = output is None or names_a_folder(output, len(recipes))
    place = Path(output or ".")
    outputs = [run.Outputs.beside(place / f"{each.model}.safetensors" if in_folder else place) for each in recipes]
    for each, files in zip(recipes, outputs, strict=True):
        files.check_free(each, resume, force)
    if len(recipes) > 1:
        Guard([], force or resume).check(place / ALL_CURVES)
    with run.joined(device) as (own_device, leads):
        quiet, json = quiet or not leads, json and leads
        with run.leader_first():
            clouds = load_sources(recipes[0], data, tracker(quiet))
        histories = {
            each.model: _train_one(each, clouds, files, own_device, resume, quiet, json)
            for each, files in zip(recipes, outputs, strict=True)
        }
        if leads and len(histories) > 1:
            save_curves(place / ALL_CURVES, histories)


def _recipes(models: list[str], path: Path | None, given: dict[str, Any]) -> "list[Recipe]":
    from pcodec.training.recipe import default_recipe, load_recipe

    names = dict.fromkeys(name for model in models for name in (PAPER_NETWORKS if model == "paper" else [model]))
    if path is None:
        recipes = [default_recipe(name, bool(given["start_from"])) for name in names or [CAPSULE]]
    else:
        recipes = [dataclasses.replace(load_recipe(path), model=name) for name in names] or [load_recipe(path)]
    return [
        dataclasses.replace(each, **{key: value for key, value in given.items() if value is not None})
        for each in recipes
    ]


def _train_one(
    recipe: "Recipe",
    clouds: "list[Floats]",
    outputs: "Outputs",
    device: "torch.device",
    resume: bool,
    quiet: bool,
    json: bool,
) -> "list[Figures]":
    from pcodec.training import run

    with progress_bar(quiet) as bar:
        task = bar.add_task(recipe.model, total=None)

        def report(state: "State", steps: int, figures: "Figures") -> None:
            text = f"{recipe.model}  loss {figures['loss']:.3f}  {_headline(figures)}"
            bar.update(task, completed=state.step, total=steps, description=text)
            if state.sums:  # the epoch is still under way
                return
            if json:
                print_json({"model": recipe.model, "epoch": len(state.history)} | state.history[-1])
            if not quiet:
                epoch = state.history[-1]
                speed = f"{epoch['clouds_per_second']:.0f} clouds a second"
                say(f"{recipe.model}: epoch {len(state.history)}/{recipe.epochs}, {_headline(epoch)}, {speed}")

        history = run.train(recipe, clouds, outputs, device, resume, report)
    if not quiet:
        say(f"{recipe.model}: wrote {outputs.weights} and {outputs.curve}")
    return history


def _headline(figures: "Figures") -> str:
    from pcodec.training.curve import HEADLINES, headline

    key = headline(figures)
    held_out = f", held out {figures[f'validation_{key}']:.3f}" if f"validation_{key}" in figures else ""
    return f"{HEADLINES[key]} {figures[key]:.3f}{held_out}"
