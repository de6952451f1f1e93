"""Writes the Grafana dashboards: `python deploy/grafana/dashboards.py`."""

from pathlib import Path

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.common import BigValueColorMode, BigValueGraphMode, BigValueTextMode
from grafana_foundation_sdk.models.dashboard import DataSourceRef, Threshold, ThresholdsMode, VariableRefresh

PROMETHEUS = DataSourceRef(type_val="prometheus", uid="prometheus")
CHOSEN = 'process=~"$process"'


def graph(title: str, unit: str, queries: dict[str, str]) -> timeseries.Panel:
    """A curve for each series of each query. `queries` maps a legend to its query."""
    panel = timeseries.Panel().title(title).datasource(PROMETHEUS).unit(unit).min(0).span(12).height(8)
    panel.legend(common.VizLegendOptions().show_legend(True))
    for letter, (legend, query) in zip("ABCD", queries.items(), strict=False):
        panel.with_target(prometheus.Dataquery().ref_id(letter).expr(query).legend_format(legend))
    return panel


def tiles(title: str, legend: str, query: str, *, unit: str = "short", red_from: float | None = None) -> stat.Panel:
    """A tile for each series, with its present value. One with no unit shows its name alone."""
    steps = [Threshold(color="text")] + ([] if red_from is None else [Threshold(value=red_from, color="red")])
    return (
        stat.Panel()
        .title(title)
        .datasource(PROMETHEUS)
        .unit(unit)
        .no_value("none")
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .text_mode(BigValueTextMode.VALUE_AND_NAME if unit else BigValueTextMode.NAME)
        .color_mode(BigValueColorMode.VALUE)
        .graph_mode(BigValueGraphMode.NONE)
        .thresholds(dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(steps))
        .span(8)
        .height(5)
        .with_target(prometheus.Dataquery().ref_id("A").expr(query).legend_format(legend).instant())
    )


def now(metric: str, by: str = "process", worst: str = "max") -> str:
    """State that every replica reports alike."""
    return f"{worst} by ({by}) ({metric}{{{CHOSEN}}})"


def rate(counter: str, by: str) -> str:
    return f"sum by ({by}) (rate({counter}[$__rate_interval]))"


def quantile(share: float, buckets: str, by: str = "job") -> str:
    return f"histogram_quantile({share}, {rate(buckets, f'le, {by}')})"


def board(uid: str, title: str, panels: list, *, by_process: bool = True) -> dashboard.Dashboard:
    built = dashboard.Dashboard(title).uid(uid).tags(["toolwear"]).refresh("30s").time("now-12h", "now")
    if by_process:
        processes = dashboard.QueryVariable("process").query("label_values(toolwear_model_info, process)")
        processes.datasource(PROMETHEUS).refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        built.with_variable(processes.multi(True).include_all(True).all_value(".*"))
    for panel in panels:
        built.with_panel(panel)
    return built


def tool_health() -> dashboard.Dashboard:
    tools = now("toolwear_tools", "process, action")
    past_limit = now("toolwear_tools_cutting_past_limit", "process, machine")
    seconds = now("toolwear_next_change_seconds", "process, machine", "min")
    passes_left = now("toolwear_next_change_passes", "process, machine", "min")
    bases = now("toolwear_basis_info", "process, basis")
    failed = now("toolwear_failed_signal_ratio", "process, machine, channel")
    passes = f"toolwear_passes_total{{{CHOSEN}}}"
    faults = rate(f"toolwear_signal_faults_total{{{CHOSEN}}}", "process, channel, fault")
    panels = [
        tiles("Tools by action", "{{action}}", f"sum by (action) ({tools})"),
        tiles("Past the limit and still cutting", "{{process}} {{machine}}", past_limit, red_from=1),
        tiles("Failed sensors", "{{machine}} {{channel}}", failed, unit="percentunit", red_from=0),
        tiles("Next change, in cutting time", "{{process}} {{machine}}", f"bottomk(6, {seconds})", unit="s"),
        tiles("Next change, in passes", "{{process}} {{machine}}", f"bottomk(6, {passes_left})"),
        tiles("Processes by the basis of their advice", "{{basis}}", f"sum by (basis) ({bases})"),
        graph("Tools by process and action", "short", {"{{process}} {{action}}": tools}),
        graph("Passes a minute by action", "short", {"{{action}}": f"60 * {rate(passes, 'action')}"}),
        graph("Passes a minute by process", "short", {"{{process}}": f"60 * {rate(passes, 'process')}"}),
        graph("Bad signals a minute", "short", {"{{process}} {{channel}} {{fault}}": f"60 * {faults}"}),
    ]
    return board("toolwear-tools", "Tool health", panels)


def model_quality() -> dashboard.Dashboard:
    status = now("toolwear_drift_status", "process, status")
    drifting = now("toolwear_drifting_channels", "process, machine")
    scores = now("toolwear_drift_score", "process, channel")
    errors = {
        "{{process}} measured": now("toolwear_wear_error_um"),
        "{{process}} on held-out tools": now("toolwear_wear_error_expected_um"),
        "{{process}} alert threshold": now("toolwear_wear_error_threshold_um"),
    }
    ended = {
        "{{process}} all": now("toolwear_edges_ended"),
        "{{process}} worn or broken after continue": now("toolwear_edges_ended_unwarned"),
    }
    panels = [
        tiles("Drift", "{{process}}: {{status}}", f"{status} == 1", unit=""),
        tiles("Channels that moved", "{{process}} {{machine}}", drifting, red_from=1),
        tiles("Serving model", "{{version}}", now("toolwear_model_info", "version"), unit=""),
        graph("Drift score (1 is the threshold)", "short", {"{{process}} {{channel}}": f"topk(10, {scores})"}),
        graph("Passes at new settings", "percentunit", {"{{process}}": now("toolwear_new_settings_ratio")}),
        graph("Error against measurements", "suffix: µm", errors),
        graph("Measurements within the 90% interval", "percentunit", {"{{process}}": now("toolwear_coverage_ratio")}),
        graph("Edges that ended within a day", "short", ended),
    ]
    return board("toolwear-model", "Drift and model quality", panels)


def service_health() -> dashboard.Dashboard:
    calls = 'toolwear_requests_total{route=~"/v1/.*"}'
    passes = 'toolwear_request_seconds_bucket{method="POST", route="/v1/passes"}'
    services = quantile(0.95, "toolwear_service_seconds_bucket", "service")
    checked = "time() - min(toolwear_drift_check_timestamp_seconds)"
    panels = [
        tiles("Gateways", "up", 'sum(up{job="toolwear"})'),
        tiles("Calls a second", "all", f"sum({rate(calls, 'route')})"),
        tiles("Since the last drift check", "oldest", checked, unit="s", red_from=600),
        graph("Calls", "reqps", {"{{method}} {{route}} {{status}}": rate(calls, "method, route, status")}),
        graph("Time to answer a pass", "s", {"median": quantile(0.5, passes), "99%": quantile(0.99, passes)}),
        graph("Time in each service, 95%", "s", {"{{service}}": services}),
        graph("Failures of each service", "reqps", {"{{service}}": rate("toolwear_service_failures_total", "service")}),
        graph("Messages that wait for the webhook's receiver", "short", {"waiting": "max(toolwear_webhook_waiting)"}),
        graph("Silent machines", "short", {"{{machine}}": "max by (machine) (toolwear_machine_silent)"}),
        graph("Queued in the collector", "short", {"{{machine}}": "sum by (machine) (toolwear_collector_queued)"}),
    ]
    return board("toolwear-service", "Service health", panels, by_process=False)


def files() -> dict[str, str]:
    boards = [make().build() for make in (tool_health, model_quality, service_health)]
    return {f"{each.uid}.json": JSONEncoder(sort_keys=True, indent=1).encode(each) + "\n" for each in boards}


if __name__ == "__main__":
    for name, text in files().items():
        (Path(__file__).parent / "dashboards" / name).write_text(text, encoding="utf-8")
