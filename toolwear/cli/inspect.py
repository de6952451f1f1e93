"""`toolwear inspect`: what is read from one signal file."""

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolwear.cli.datasets import add_encoding_argument
from toolwear.errors import InputError

if TYPE_CHECKING:
    from toolwear.formats.recording import Recording

_POINTS_DRAWN = 4000
_CHANNELS_DRAWN = 16


def inspect_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a signal file")
    add_encoding_argument(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--plot",
        nargs="?",
        const="",
        metavar="PICTURE",
        help="draw the pass and its steady cut, as .png, .svg or .pdf (default: FILE.png in the current folder)",
    )


def run_inspect(arguments: argparse.Namespace) -> None:
    from toolwear.formats.signal_files import read_recording

    recording = read_recording(arguments.file, arguments.encoding)
    for note in recording.notes:
        print(f"Note: {arguments.file}: {note}", file=sys.stderr)
    summary = recording.summary()
    if arguments.plot is not None:
        picture = Path(arguments.plot or f"{arguments.file.name}.png")
        _draw(recording, arguments.file.name, picture)
        print(f"Drew {picture}.", file=sys.stderr)
    print(json.dumps(summary) if arguments.json else _table(summary))


def _table(summary: dict[str, Any]) -> str:
    samples, rate_hz = summary["samples"], summary["sample_rate_hz"]
    lines = [f"{samples} samples" + (f" at {rate_hz:g} Hz, {samples / rate_hz:.4g} s" if rate_hz else ", no rate")]
    rows = [("channel", "unit", "mean", "")]
    for channel in summary["channels"]:
        mean = "-" if channel["mean"] is None else f"{channel['mean']:.6g}"
        remarks = ", ".join(f"{name}: {channel[name]:g}" for name in list(channel)[3:])
        rows.append((channel["name"], channel["unit"] or "-", mean, remarks))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(lines + ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows])


def _draw(recording: "Recording", title: str, picture: Path) -> None:
    import numpy as np
    from matplotlib.figure import Figure

    from toolwear.features.cut import find_cut
    from toolwear.formats.signal_files import stack

    if picture.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{picture} is no name for a picture. End it in .png, .svg or .pdf.")
    channels = recording.full_channels
    signals, rate_hz = stack(channels), recording.sample_rate_hz
    cut, step = find_cut(signals), 1 / (rate_hz or 1)
    channels = channels[:_CHANNELS_DRAWN]
    figure = Figure(figsize=(11, 1 + 1.5 * len(channels)), layout="constrained")
    panels = figure.subplots(len(channels), sharex=True, squeeze=False)[:, 0]
    # The extremes of each stretch keep a spike visible, which every n-th sample would not.
    starts = np.arange(0, recording.samples, recording.samples // _POINTS_DRAWN + 1)
    for panel, channel, samples in zip(panels, channels, signals, strict=False):
        extremes = np.column_stack([np.fmin.reduceat(samples, starts), np.fmax.reduceat(samples, starts)])
        panel.plot(np.repeat(starts, 2) * step, extremes.ravel(), linewidth=0.5)
        panel.set_ylabel(channel.name + (f"\n[{channel.unit}]" if channel.unit else ""), parse_math=False)
        if cut:
            panel.axvspan(cut.start * step, cut.stop * step, color="tab:green", alpha=0.15, zorder=0)
    panels[-1].set_xlabel("time [s]" if rate_hz else "sample")
    found = f"the steady cut is shaded, samples {cut.start} to {cut.stop}" if cut else "no channel is sound"
    figure.suptitle(f"{title}: {found}", parse_math=False)
    try:
        figure.savefig(picture, dpi=110)
    except OSError as error:
        raise InputError(f"{picture}: {error.strerror}. Name another place for the picture.") from None
