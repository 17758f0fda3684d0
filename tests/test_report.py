"""The report; those marked `browser` open it in Chromium: `pytest -m browser`."""

import shutil
from pathlib import Path

import pytest

from tests.conftest import SAMPLES, save
from tests.groups import chain
from tests.logs import Log, module, save_two_releases

HOSTILE = "</script><img/src=x/onerror=window.hacked=1><!--\"'{{7*7}}"


def hostile_report(cli):
    log = Log()
    served = log.program([chain("exp", "scale")] * 2)
    log.fail(served[1].name)
    text = str(log).replace("fn_exp_scale__0", f"fn_{HOSTILE}").replace("bias:0", f'bias:"{HOSTILE[:40]}"')
    save("run/<b onclick=x>.log", text)
    save("run/k.cu", module(served[0].host, HOSTILE[:44]))
    save("old.log", log)
    assert cli("report", "run", "--against", "old.log", "-o", "r.html").status == 0


def test_log_text_is_escaped_everywhere(cli):
    hostile_report(cli)
    html = Path("r.html").read_text()
    assert "onerror" in html
    assert not any(markup in html for markup in ("<img", "<b onclick", "<!--"))


def test_report_of_an_executor_log_leads_with_its_failure(cli):
    cli("report", SAMPLES / "executor" / "gather-fail.log", "-o", "r.html")
    html = Path("r.html").read_text()
    assert html.index("OutOfRangeError") < html.index(">Totals<") < html.index("GLOG_vmodule")


def test_report_never_overwrites_its_input(cli):
    shutil.copy(SAMPLES / "collision.log.xz", "a.log")
    assert "left untouched" in cli.error("report", ".", "-o", "a.log")
    assert Path("a.log").read_bytes() == (SAMPLES / "collision.log.xz").read_bytes()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        yield chromium
        chromium.close()


@pytest.fixture
def visit(browser):
    """Opens r.html. The test fails if the page logs anything or asks for anything else."""
    page = browser.new_page(viewport={"width": 1100, "height": 800})
    page.set_default_timeout(20_000)
    address, trouble = Path("r.html").resolve().as_uri(), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda request: request.url.startswith(address) or trouble.append(request.url))

    def open_page(fragment=""):
        page.goto(address + fragment)
        return page

    yield open_page
    page.close()
    assert trouble == []


def shown_hosts(page):
    return page.locator("#entries tbody tr:visible td:first-child").all_inner_texts()


@pytest.mark.browser
def test_search_sort_and_follow_a_link_by_keyboard(cli, visit):
    cli("report", SAMPLES / "failed-check", "-o", "r.html")
    page = visit()
    page.get_by_role("button", name="GPU time").press("Enter")
    assert shown_hosts(page)[:2] == ["fn_mul_sum_gs_bc_scale_rsqrt_mul_", "fn_exp_add__1"]
    page.get_by_role("button", name="groups").press("Enter")
    assert shown_hosts(page)[0] == "fn_exp_add__1"
    page.keyboard.press("/")
    page.keyboard.type("fn_exp_add__0")
    assert shown_hosts(page) == ["fn_exp_add__1"]
    page.locator("#entries tbody a").press("Enter")
    page.locator("#view pre .k").first.wait_for()
    assert page.url.endswith("#entry-1")
    assert "S0*768 >= 1024" in page.inner_text("#view")
    page.keyboard.press("Escape")
    page.locator("#view").wait_for(state="hidden")


@pytest.mark.browser
def test_hostile_text_is_inert(cli, visit):
    hostile_report(cli)
    page = visit("#entry-1")
    assert HOSTILE[:44] in page.inner_text("#view")
    assert f"fn_{HOSTILE}" in page.inner_text("main")
    assert page.evaluate("[window.hacked, document.images.length]") == [None, 0]


@pytest.mark.browser
def test_diff_is_side_by_side_in_light_and_dark(cli, visit):
    monday, tuesday = save_two_releases()
    cli("report", tuesday, "--against", monday, "-o", "r.html")
    page = visit()
    old, new = page.locator("pre.old").first, page.locator("pre.new").first
    assert ("scale=0.2" in old.text_content(), "scale=0.166667" in new.text_content()) == (True, True)
    assert old.bounding_box()["y"] == new.bounding_box()["y"]
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light


@pytest.mark.browser
def test_long_names_and_many_entries_stay_tidy(cli, visit):
    log = Log()
    served = log.program(
        [chain(*["rsqrt", "tanh"] * 74, dims=(8,)), *(chain("exp", dims=(n,)) for n in range(1, 500))]
    )
    log.fail(served[0].name)
    cli("report", save("a.log", log), "-o", "r.html")
    page = visit()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.fill("#search", served[-1].fusion_hash)
    assert shown_hosts(page) == [served[-1].host]
    page.locator(".card a").click()
    page.locator("#view h2").wait_for()
    assert page.evaluate("view.scrollWidth <= view.clientWidth")
