"""From params.yaml as written to what training runs: the preset applied, names checked, feature sets completed."""

import difflib
import math
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from toolwear.errors import InputError
from toolwear.features.extract import BASE_SETS
from toolwear_training.fitting.table import sets_read_by
from toolwear_training.pipeline.params import overridden


class _Explained(msgspec.Struct, forbid_unknown_fields=True):
    rnn: str | None = None
    classifiers: tuple[str, ...] = ()
    forecaster: str | None = None
    forecast_classifier: str | None = None


def apply_preset(params: Mapping[str, Any]) -> dict[str, Any]:
    """`features` gains every set that a member in use reads, so that pinning a member takes one line."""
    params = dict(params)
    if preset := params["preset"]:
        _check_names("preset", [preset], params["presets"])
        params = overridden(params, params["presets"][preset])
    members, forecasters = params["members"], params["forecasters"]
    for key in ("members", "forecasters"):
        for name in (name for name, options in params[key].items() if not isinstance(options, dict)):
            raise InputError(f"params.yaml: {key}.{name} must be a mapping of options, as its neighbours are.")
    for name, odds in ((name, options.get("odds", 1)) for name, options in members.items()):
        if not (isinstance(odds, int | float) and 0 < odds < math.inf):
            raise InputError(f"params.yaml: members.{name}.odds is {odds!r}. Give a number above 0.")
    if (weight := params["forecast_weight"]) is not None and not (isinstance(weight, int | float) and 0 <= weight <= 1):
        raise InputError(f"params.yaml: forecast_weight is {weight!r}. Give a number from 0 to 1, or null.")
    for key in ("served", "candidates"):
        params[key] = [params[key]] if isinstance(params[key], str) else list(params[key] or [])
    if not params["served"]:
        raise InputError("params.yaml: `served` is empty. Name at least one of `members`.")
    _check_names("served", params["served"], members)
    _check_names("candidates", params["candidates"], {**members, **forecasters})
    _check_names("forecaster", [params["forecaster"]], forecasters)
    _check_names("forecast_classifier", [params["forecast_classifier"]], members)
    explained = _explained_members(params)

    reader = params["forecast_classifier"]
    members = params["members"] = {**members, reader: window_classifier(params, params["forecaster"])}
    used = [members[name] for name in (*params["served"], reader, *explained, *params["candidates"]) if name in members]
    used += [window_classifier(params, name) for name in params["candidates"] if name in forecasters]
    needed = [name for member in used for name in sets_read_by(member)]
    return params | {"features": list(dict.fromkeys([*BASE_SETS, *params["features"], *needed]))}


def window_classifier(params: Mapping[str, Any], forecaster: str) -> dict[str, Any]:
    """The member that reads a forecaster's window: `forecast_classifier`, on real windows of the same length."""
    window = params["forecasters"][forecaster].get("window")
    if not isinstance(window, int):
        raise InputError(f"params.yaml: forecasters.{forecaster} needs `window`, a number of samples such as 400.")
    return {**params["members"][params["forecast_classifier"]], "features": f"window_{window}"}


def _explained_members(params: Mapping[str, Any]) -> list[str]:
    """The names of the members under `explained`, each checked to be of the method that its place needs."""
    try:
        explained = msgspec.convert(params.get("explained") or {}, _Explained)
    except msgspec.ValidationError as error:
        known = ", ".join(_Explained.__struct_fields__)
        raise InputError(f"params.yaml, explained: {error}. It takes: {known}.") from error
    _check_names("explained.forecaster", filter(None, [explained.forecaster]), params["forecasters"])
    methods = {explained.rnn: "recurrent"} | dict.fromkeys(
        [*explained.classifiers, explained.forecast_classifier], "classifier"
    )
    for name, method in methods.items():
        _check_names("explained", filter(None, [name]), params["members"])
        if name and not str(params["members"][name].get("method")).startswith(method):
            raise InputError(f"params.yaml: `explained` names {name!r} where it needs a member of the method {method}.")
    if explained.forecaster and explained.forecast_classifier:
        window = f"window_{params['forecasters'][explained.forecaster].get('window')}"
        if window not in sets_read_by(params["members"][explained.forecast_classifier]):
            raise InputError(
                f"params.yaml: {explained.forecast_classifier} reads the forecast of {explained.forecaster}, so its "
                f"`features` need {window} or {window}_rise."
            )
    return [name for name in methods if name]


def _check_names(key: str, names: Iterable[Any], known: Mapping[str, Any]) -> None:
    for name in map(str, names):
        if name not in known:
            closest = difflib.get_close_matches(name, known, n=1, cutoff=0)
            raise InputError(
                f"params.yaml: `{key}` names {name!r}, which is not defined."
                + (f" Did you mean {closest[0]!r}?" if closest else "")
            )
