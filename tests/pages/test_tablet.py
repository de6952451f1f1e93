"""The steps of the browser tests wait for the page, and no test goes around them."""

import re
from pathlib import Path

from tests.pages.floor import count
from tests.pages.tablet import choose, follow, open_tool

UNSAFE_CALL = re.compile(
    r"\.(click|dblclick|tap|check|uncheck|fill|clear|type|press|press_sequentially|select_option"
    r"|get_by_role|get_by_label|get_by_text|new_context|new_page)\("
)


def test_a_step_returns_when_the_page_that_it_leads_to_is_shown(page, floor, tool):
    count(floor, tool, [1], machine=tool)
    count(floor, f"{tool}-elsewhere", [1])
    open_tool(page, tool, "counted")
    follow(page, "Due")
    assert page.title().startswith("Due")
    follow(page, "Tools")
    choose(page, "Machine", tool)
    assert page.locator(".edges .name a").all_inner_texts() == [tool]


def test_no_test_of_the_pages_acts_without_waiting_or_finds_by_a_part_of_a_name():
    steps = Path(__file__).with_name("tablet.py")
    sources = {path: path.read_text("utf-8") for path in steps.parents[1].rglob("*.py")}
    users = {path: text for path, text in sources.items() if "tests.pages.tablet" in text}
    assert len(users) > 10
    assert [(path.name, call) for path, text in users.items() for call in UNSAFE_CALL.findall(text)] == []
