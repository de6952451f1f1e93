"""Which physical tool a tool number stands for, and when the control shows that it got a new edge."""

from msgspec import Struct
from msgspec.structs import replace

from toolwear.collect.values import MOST_ASSETS, Asset, Finding, Missed, ToolChange
from toolwear.text.names import best_matches

_RESET_BELOW_SHARE = 0.5
"""A counter is reset when the life used falls below this share of what it was. Less is a correction by hand."""
_FRESH_SHARE = 0.1
"""Of the control's own limit. A tool that has used more when it is first seen has cut passes that nobody counted."""
_FRESH_COUNTS = 3
"""The same where there is no limit, in steps of the counter."""
_MOST_REMEMBERED = 32
"""Of a tool's programs, and of its former assets."""


class Counter(Struct):
    """A control's life counter for one tool. It may count up or down."""

    value: float
    highest: float
    trend: int = 0
    """Its rises less its falls, which tells its direction where the control doesn't."""

    def is_reset_by(self, value: float, counts_up: bool | None = None) -> bool:
        """Takes the next reading. While the direction is unknown nothing is a reset, since 3 to 1 may be either."""
        if counts_up is None and self.trend:
            counts_up = self.trend > 0
        self.highest = max(self.highest, value)
        used_before, used = (self.value, value) if counts_up else (self.highest - self.value, self.highest - value)
        reset = counts_up is not None and used_before > 0 and used < _RESET_BELOW_SHARE * used_before
        if not reset:
            self.trend += (value > self.value) - (value < self.value)
        self.value = value
        return reset


class Tool(Struct):
    """One of the tools that share a number."""

    name: str
    sister: str = ""
    asset: Asset | None = None
    """As it was last seen in this tool's place."""
    former_assets: list[str] = []
    """Those that were taken for replaced while they could still cut."""
    has_cut: bool = False
    """Since its last change."""
    counter: Counter | None = None
    asset_that_cut: str = ""
    programs: list[str] = []
    is_newcomer: bool = True
    """It has had no change, and `is_age_unknown` has yet to decide."""
    shortest_us: int = 0
    """Its shortest pass."""


class Magazine(Struct):
    tools: dict[str, list[Tool]] = {}
    """By tool number. The one that cut last comes last."""
    assets: dict[str, Asset] = {}
    """The control's tool list, by id. The one that was last put in or worn further comes last."""
    counters: dict[str, Counter] = {}
    """By asset."""
    missed_s: dict[str, float] = {}
    """By number, the gaps of tools that have no pass yet."""


def take_asset(magazine: Magazine, asset: Asset, time_us: int, *, named_in_cut: bool) -> list[Finding]:
    """Notes what the tool list says. `named_in_cut` says that the control also shows which asset is cutting."""
    before = magazine.assets.get(asset.id)
    if asset.removed:  # That alone is no change: some controls remove an asset at each update.
        if before:
            magazine.assets[asset.id] = replace(before, removed=True)
        return []
    if before and before.life != asset.life:
        del magazine.assets[asset.id]
    magazine.assets[asset.id] = asset
    if len(magazine.assets) > MOST_ASSETS:
        magazine.counters.pop(magazine.assets.pop(next(iter(magazine.assets))).id, None)

    if asset.life is None:
        renewed = before is not None and (before.expired or before.broken) and not _is_spent(asset)
    else:
        counter = magazine.counters.setdefault(asset.id, Counter(asset.life, asset.life))
        renewed = counter.is_reset_by(asset.life, asset.counts_up)
    for number in magazine.tools:
        if tool := _tool_with_asset(magazine, number, asset.id):
            findings = _changed(number, tool, time_us) if renewed else []
            tool.asset = asset
            return findings
    if asset.tool and not before and not _is_spent(asset) and (asset.place or not named_in_cut):
        for tool in magazine.tools.get(asset.tool, []):
            if tool.asset and tool.asset.place == asset.place:
                return _replaced(asset.tool, tool, asset, time_us)
    return []


def identify(magazine: Magazine, number: str, sister: str, asset_id: str, time_us: int) -> tuple[Tool, list[Finding]]:
    """The tool that has just cut, and the changes and gaps to report before that pass.

    `sister` and `asset_id` are what the control showed during the pass, where it shows them.
    """
    tools = magazine.tools.setdefault(number, [])
    # A suffix doesn't say which of several assets it is.
    listed = sum(asset.tool == number and not asset.removed for asset in magazine.assets.values())
    is_plain = not sister or (listed == 1 and all(tool.sister in ("", sister) for tool in tools))
    asset = _asset_in_cut(magazine, number, asset_id) if asset_id or is_plain else None
    tool, findings = _by_sister(tools, sister) if sister or not asset else None, []
    if asset and tool and tool.asset and tool.asset.id != asset.id:
        findings = _replaced(number, tool, asset, time_us)
    elif asset and not sister:
        tool, findings = _by_asset(magazine, number, asset, time_us)
    if tool:
        tools.remove(tool)
    else:
        tool = Tool(f"T{number}-{sister or (asset and asset.id)}" if tools else f"T{number}")
    tools.append(tool)
    tool.sister, tool.asset = sister or tool.sister, asset or tool.asset
    return tool, findings


def earlier_use(tool: Tool, life: float | None) -> dict[str, float] | None:
    """What the control shows that a tool had cut before its count began, as `passes` or `cut_s`. It is given once.

    None if the tool was well used, by a counter whose unit is unknown. An asset shows that at once. A bare counter
    shows it by its first step, and only if it counts up.
    """
    if (asset := tool.asset) and asset.life is not None:
        if asset.id == tool.asset_that_cut:
            return {}
        return asset.life_used or (None if _is_well_used(asset, asset.life) else {})
    if life is None or not tool.counter or tool.counter.trend:
        return {}
    return None if tool.counter.value > _FRESH_COUNTS * (life - tool.counter.value) > 0 else {}


def is_age_unknown(tool: Tool, life: float | None) -> bool:
    """Whether the control does not tell how much a newcomer had cut before. It is true for at most one pass.

    A counter tells only if it is in use and its beginning is known: it has a limit, or it counts up.
    """
    if not tool.is_newcomer:
        return False
    if (asset := tool.asset) and asset.life is not None:
        is_known = bool(asset.life_limit_passes or asset.life_limit_s or (asset.counts_up and asset.life))
    elif life is None:
        is_known = False
    elif tool.counter:
        is_known = life > tool.counter.value
    else:
        return False  # The next pass shows which way the counter goes.
    tool.is_newcomer = False
    return not is_known


def take_life(number: str, tool: Tool, life: float | None, time_us: int) -> list[Finding]:
    """Notes the life counter that the control showed during a pass. A reset is a change before that pass."""
    if life is None:
        return []
    tool.counter = tool.counter or Counter(life, life)
    return _changed(number, tool, time_us) if tool.counter.is_reset_by(life) else []


def note_pass(tool: Tool, program: str | None, cut_us: int) -> None:
    tool.shortest_us = min(tool.shortest_us or cut_us, cut_us)
    tool.has_cut, tool.asset_that_cut = True, tool.asset.id if tool.asset else ""
    if program and program not in tool.programs:
        tool.programs = [*tool.programs[-_MOST_REMEMBERED:], program]


def _asset_in_cut(magazine: Magazine, number: str, asset_id: str) -> Asset | None:
    if asset_id:
        # An agent puts the item's value in capitals, and leaves the asset's own id as it is.
        spelt = (asset for asset in magazine.assets.values() if asset.id.upper() == asset_id.upper())
        return magazine.assets.get(asset_id) or next(spelt, Asset(asset_id))
    listed = [asset for asset in magazine.assets.values() if asset.tool == number]
    usable = [asset for asset in listed if not _is_spent(asset)]
    tools = magazine.tools[number]
    last = tools[-1].asset if tools else None
    # A sister that was only put in the magazine has not taken over, unless its counter has moved since.
    for asset in reversed(usable):
        counter = magazine.counters.get(asset.id)
        if (last and last.id == asset.id) or (counter and counter.trend):
            return asset
    return next(iter(usable), last or next(iter(listed), None))


def _by_sister(tools: list[Tool], sister: str) -> Tool | None:
    """With no suffix shown, the tool that cut last. A tool that has shown none so far takes this one."""
    if not sister:
        return tools[-1] if tools else None
    return next(iter(best_matches(tools, lambda tool: tool.sister == sister, lambda tool: not tool.sister)), None)


def _by_asset(magazine: Magazine, number: str, asset: Asset, time_us: int) -> tuple[Tool | None, list[Finding]]:
    """A new asset replaces a tool that is gone or spent. Beside one that can still cut, it is a sister."""
    tools = magazine.tools[number]
    if tool := _tool_with_asset(magazine, number, asset.id) or next((tool for tool in tools if not tool.asset), None):
        return tool, []
    if any(asset.id in tool.former_assets for tool in tools):
        # A sister tool was mistaken for a replaced one, so its earlier count is lost.
        tools.append(tool := Tool(f"T{number}-{asset.id}", asset=asset))
        return tool, [Missed(number, tool.name, time_us, None)]
    for tool in reversed(tools):
        listed = magazine.assets.get(tool.asset.id) if tool.asset else None
        if not listed or _is_spent(listed):
            return tool, _replaced(number, tool, asset, time_us)
    return None, []


def _tool_with_asset(magazine: Magazine, number: str, asset_id: str) -> Tool | None:
    return next((tool for tool in magazine.tools.get(number, []) if tool.asset and tool.asset.id == asset_id), None)


def _replaced(number: str, tool: Tool, asset: Asset, time_us: int) -> list[Finding]:
    findings = _changed(number, tool, time_us)
    if tool.asset and not _is_spent(tool.asset):
        tool.former_assets = [*tool.former_assets[-_MOST_REMEMBERED:], tool.asset.id]
    tool.asset, tool.counter = asset, None
    return findings


def _changed(number: str, tool: Tool, time_us: int) -> list[Finding]:
    """The reason is never `worn`: a counter that ran out says nothing of the edge."""
    if not tool.has_cut:
        return []
    tool.has_cut = tool.is_newcomer = False
    reason = "broken" if tool.asset and tool.asset.broken else "scheduled"
    return [ToolChange(number, tool.name, time_us, reason)]


def _is_well_used(asset: Asset, life: float) -> bool:
    """Whether a counter, in parts or minutes, shows more use than a fresh tool would have."""
    limit = asset.life_limit_passes or (asset.life_limit_s or 0) / 60
    if not limit:
        return asset.counts_up and life > _FRESH_COUNTS
    used = life if asset.counts_up else limit - life
    return used > max(_FRESH_SHARE * limit, 1)  # The pass at hand may have been counted already.


def _is_spent(asset: Asset) -> bool:
    return asset.expired or asset.broken or asset.removed
