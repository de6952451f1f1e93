"""What an operator does at a page. Each step returns only when the page has done all that the step began.

page.js fetches before it follows a link, posts a form or filters a list. Playwright does not wait for that, so after
its own `click()` the old page is still shown. Tests therefore act only through these functions, which also find each
element by its whole name. test_tablet.py checks that they do.
"""

from urllib.parse import urlencode

from playwright.sync_api import expect

PHONE, TABLET, WALL = ({"width": w, "height": h} for w, h in ((360, 740), (768, 1024), (1920, 1080)))

# <html> has `data-done` while the page is loaded, waits for no reply, and is not about to be replaced.
MARK_WHEN_DONE = """(() => {
  let replies = 0;
  let leaving = false;
  const mark = () =>
    document.documentElement.toggleAttribute("data-done", document.readyState === "complete" && !replies && !leaving);
  const counted = (call) => async function (...given) {
    replies += 1;
    mark();
    try {
      return await call.apply(this, given);
    } finally {
      replies -= 1;
      mark();
    }
  };
  window.fetch = counted(fetch);
  Response.prototype.text = counted(Response.prototype.text);
  window.setLeaving = (now) => { leaving = now; mark(); };
  navigation.addEventListener("navigate", (event) => event.destination.sameDocument || setLeaving(true));
  addEventListener("load", mark);
})();"""
NO_REFRESH_BY_ITSELF = """
const later = setTimeout;
window.setTimeout = (job, ...rest) => (job.name === "keepRefreshing" ? 0 : later(job, ...rest));
"""


def new_tablet(browser, url, key=None, refreshes_by_itself=False, **options):
    """A page in a browser context of its own, signed in with `key`.

    By default it refreshes only when a test says so. Many tests need a page that is out of date, and in any other a
    refresh could replace an element between two steps.
    """
    context = browser.new_context(**{"base_url": url, "viewport": TABLET, "service_workers": "block"} | options)
    context.add_init_script(MARK_WHEN_DONE)
    if not refreshes_by_itself:
        context.add_init_script(NO_REFRESH_BY_ITSELF)
    if key:
        context.request.post("/sign-in", form={"key": key})
    return context.new_page()


def wait_until_done(page):
    expect(page.locator("html[data-done]")).to_be_attached()


def named(within, role, name):
    """The element of a page, or of a part of it, with this whole name. For a part of a name, give a pattern."""
    return within.get_by_role(role, name=name, exact=True)


def field(page, label):
    return page.get_by_label(label, exact=True)


def open_tool(page, tool, process="drilling", **more):
    page.goto(f"/tool?{urlencode({'process': process, 'tool': tool} | more)}")
    wait_until_done(page)


def refresh(page):
    """What the page does by itself every few seconds."""
    page.evaluate("void refresh()")
    wait_until_done(page)


def tap(element):
    element.click()
    wait_until_done(element.page)


def follow(within, name):
    tap(named(within, "link", name))


def unfold(page, summary):
    tap(page.get_by_text(summary, exact=True))


def press(within, name):
    """Presses a button, which must bring the server's reply onto the page."""
    button = named(within, "button", name)
    button.page.evaluate("document.querySelector('main').dataset.before = true")
    tap(button)
    expect(button.page.locator("main[data-before]")).to_have_count(0)


def download(element):
    """The file that a link or a button leads to. The page that has begun to leave for it stays."""
    with element.page.expect_download() as begun:
        element.click()
    element.page.evaluate("setLeaving(false)")
    return begun.value


def type_on(page, text):
    """Types where the cursor is. A line break is the Enter key."""
    page.keyboard.type(text)
    wait_until_done(page)


def type_in(page, label, text):
    field(page, label).clear()
    field(page, label).press_sequentially(text)
    wait_until_done(page)


def pick_date(page, label, day):
    field(page, label).fill(day)
    wait_until_done(page)


def choose(page, label, option):
    named(page, "combobox", label).select_option(option)
    wait_until_done(page)


def measure(page, text, after_pass=None):
    type_in(page, "Wear, µm", text)
    if after_pass is not None:
        type_in(page, "After pass", str(after_pass))
    press(page, "Save")


def said(page, kind, text):
    expect(page.locator(f"#message.{kind}")).to_contain_text(text)
