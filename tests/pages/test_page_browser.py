import pytest

from mergebot.sandbox import PASSING, RUNNING, failing

REPO = "/acme/widgets"
# The lowest contrast of any text with what is behind it, as WCAG defines it.
CONTRAST = """() => {
  const light = (css) => css.match(/[\\d.]+/g).slice(0, 3).map((v) => v / 255)
    .map((v) => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)
    .reduce((sum, v, n) => sum + v * [0.2126, 0.7152, 0.0722][n], 0.05);
  const behind = (node) => {
    const css = getComputedStyle(node).backgroundColor;
    return css === "rgba(0, 0, 0, 0)" ? behind(node.parentElement) : css;
  };
  const worded = [...document.querySelectorAll("body *")]
    .filter((node) => [...node.childNodes].some((child) => child.nodeType === 3 && child.data.trim()));
  const ratios = worded.map((node) => light(getComputedStyle(node).color) / light(behind(node)));
  return Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio)));
}"""


def await_text(page, text):
    for _ in range(300):
        page.clock.run_for(5000)
        if text in page.inner_text("body"):
            return
        page.wait_for_timeout(50)
    raise AssertionError(f"{text} never came")


def test_a_page_refreshes_itself_and_keeps_focus_scroll_and_open_sections(world, site, page):
    for _ in range(14):
        world.commit(ci={f"job {n}": PASSING for n in range(16)})
    page.goto(site.url + REPO)
    page.keyboard.press("Tab")
    assert page.inner_text(":focus") == "Skip to the content"
    for key in ("Enter", "Tab", "Tab", "Tab", "Tab", "Enter", "Tab"):
        page.keyboard.press(key)
    assert page.get_attribute(":focus", "id") == "grid-clean"
    page.evaluate("document.activeElement.scrollIntoView(); document.activeElement.scrollLeft = 60")
    where = "(it) => [it.id, it.scrollLeft, it.getBoundingClientRect().y]"
    before = page.eval_on_selector(":focus", where)

    pull = world.pull("Arrives later", ci=RUNNING)
    world.comment(pull, "@mergebot merge")
    site.job(pull)
    await_text(page, "Arrives later")

    after = page.eval_on_selector(":focus", where)
    assert before[:2] == after[:2] == ["grid-clean", 60] and after[2] == pytest.approx(before[2], abs=1)

    page.focus("#waiting a.title")
    world.finish(pull)
    site.job(pull)
    await_text(page, "Landed")
    assert page.locator("#history a.title:focus").count() == 1
    morphed = page.inner_text("main")
    page.reload()
    page.click("#clean summary")
    assert page.inner_text("main") == morphed

    page.click("#pause")
    site.listed_private = True
    page.clock.run_for(20_000)
    page.wait_for_timeout(200)
    assert "Arrives later" in page.inner_text("main") and "Paused" in page.inner_text("#age")
    page.click("#pause")
    await_text(page, "Not found")
    assert "widgets" not in page.title() + page.inner_text("body")


def test_pages_fit_a_phone_are_legible_in_both_modes_and_load_nothing_from_elsewhere(world, start, page):
    site, long = start(sign_in=True), "very_long_" * 20
    world.commit(ci={long: PASSING})
    world.commit(ci={long: failing("test_old"), "docs": "cancelled"})
    pull = world.pull(long, ci={long: failing("test_old", f"test_{long}"), "slow": RUNNING})
    world.issue(long, labels=["merge blocking"])
    world.repo.private = site.listed_private = True
    page.goto(site.url + REPO)
    page.get_by_role("link", name="Sign in").click()
    page.wait_for_selector("#trunk")
    requested = []
    page.on("request", lambda request: requested.append(request.url))

    for path in ("/", REPO, f"{REPO}/flaky", f"{REPO}/pull/{pull.number}"):
        assert page.goto(site.url + path).status == 200
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        backgrounds = set()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate(CONTRAST) >= 4.5
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert len(backgrounds) == 2

    assert any("live.js" in url for url in requested) and all(url.startswith(site.url) for url in requested)
    page.get_by_role("button", name="Sign out").click()
    page.get_by_text("None to show").wait_for()
