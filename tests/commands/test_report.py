"""The report; those marked `browser` open it in Chromium: `pytest -m browser`."""

import base64
import json
import os
import re
import shlex
import shutil
import zlib
from html import unescape
from itertools import pairwise
from pathlib import Path

import pytest

import cinncache
from tests.conftest import DATA, SAMPLES, real, real_text, save
from tests.groups import chain
from tests.logs import Log, module, save_two_releases

HOSTILE = "</script><img/src=x/onerror=window.hacked=1><!--\"'{{7*7}}"


def views():
    """The HTML of each entry, and then of each change."""
    packs = re.findall(r'class="pack">([^<]*)', Path("r.html").read_text())
    return [view for pack in packs for view in json.loads(zlib.decompress(base64.b64decode(pack)))]


def text_of(html):
    return " ".join(
        unescape(
            re.sub(
                r"<(?:t[dhr]|li|d[td])\b[^>]*>", " ", re.sub(r"</?(?!t[dhr]\b|li|d[td])\w[^>]*>", "", html)
            )
        ).split()
    )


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
    for html in (Path("r.html").read_text(), "".join(views())):
        assert "onerror" in html
        assert not re.search("<img|<b onclick|<!--(?! cinncache digest)", html)


def test_report_of_an_executor_log_leads_with_its_failure(cli):
    cli("report", SAMPLES / "executor" / "gather-fail.log", "-o", "r.html")
    html = Path("r.html").read_text()
    assert html.index("OutOfRangeError") < html.index(">Totals<") < html.index("GLOG_vmodule")


def test_report_never_overwrites_its_input(cli):
    shutil.copy(SAMPLES / "collision.log.xz", "a.log")
    assert "left untouched" in cli.error("report", ".", "-o", "a.log")
    assert Path("a.log").read_bytes() == (SAMPLES / "collision.log.xz").read_bytes()


def test_report_never_overwrites_the_catalog_of_either_build():
    catalog, path = cinncache.Catalog("c.db"), SAMPLES / "failed-check"
    catalog.ingest(path)
    stored, read, before = catalog.build(), cinncache.read(path), Path("c.db").read_bytes()
    for build, against in ((stored, read), (read, stored)):
        with pytest.raises(cinncache.Error, match="left untouched"):
            build.report("c.db", against)
    assert Path("c.db").read_bytes() == before


def test_entry_numbers_its_inputs_and_ops_as_lookup_does_and_gives_its_outputs(cli):
    cli("report", real("full_b/llama"), "-o", "r.html")
    entries, page = cli.json("list", real("full_b/llama"))["entries"], Path("r.html").read_text()
    for entry, view in zip(entries, views(), strict=True):
        assert entry["host_function"] in page
        assert re.search(r"output 0 \w+\[.*? from op \d", text_of(view))
        assert "never runs" not in re.search(r'class="kernel" open>.*', view)[0]
    largest = max(range(len(entries)), key=lambda at: len(entries[at]["ops"]))
    (listing,) = cli.json("lookup", entries[largest]["hash"], real("full_b/llama"), "--ops")["listings"]
    for line in listing[:-1]:
        assert re.match(r"[^(]*", line.replace(":", "", 1))[0] in text_of(views()[largest])
    assert sum("source was cut" in view for view in views()) == 1


def test_entry_says_that_one_leaf_runs_and_which_group_collides(cli):
    cli("report", real("full_b/broadcast"), "-o", "r.html")
    assert "Only one of them runs" in views()[0]
    cli("report", SAMPLES / "wrong-hit.log", "-o", "r.html")
    own, compiled = text_of(views()[0]).split("What the kernel computes")
    assert "The colliding group is fn_elementwise_mul_subtract_yield_store_." in own
    assert "subtract(op 0, input 0)" in own
    assert "subtract(op 0, input 1)" in compiled


def cards():
    """Those of the problems."""
    return re.findall(r'(?s)<article class="card bad".*?</article>', Path("r.html").read_text())


def assert_commands_work(cli, html):
    commands = {unescape(line) for line in re.findall(r'class="command">cinncache ([^<]*)', html)}
    assert len(commands) > 2
    assert html.count('class="command"') == html.count('class="copy"')
    assert [line for line in commands if "error:" in cli(*shlex.split(line)).err] == []


@pytest.mark.parametrize("sample", ["crash.log", "ranks", "wrong-hit.log", "failed-check"])
def test_top_is_the_verdict_of_check_with_commands_that_work(cli, sample):
    cli("report", SAMPLES / sample, "-o", "r.html")
    Path(sample).symlink_to(SAMPLES / sample)
    answer, html = cli.json("check", sample, status=1), Path("r.html").read_text()
    ((problem,), (card,)) = answer["problems"], cards()
    assert 'href="#entry-' in card
    assert all(name in card for name in (problem["workaround"] or {"env": ()})["env"])
    assert re.findall(r"<dt>(\w+)", html.split("Not checked")[1].split("</dl>")[0]) == answer["unchecked"]
    assert_commands_work(cli, html + "".join(views()))


@pytest.mark.parametrize("name", ["my logs/a.log", "-a.log", "@a.log", "../logs/a.log"])
def test_commands_work_whatever_the_input_is_called(cli, monkeypatch, name):
    save("here/.keep", "")
    monkeypatch.chdir("here")
    path = Path(save(name, (SAMPLES / "wrong-hit.log").read_bytes())).resolve()
    cli("report", path, "-o", "r.html")
    html = Path("r.html").read_text()
    monkeypatch.chdir(path.parent if name.startswith("..") else ".")
    assert_commands_work(cli, html)


def test_commands_of_a_report_of_standard_input_work_and_leave_the_catalog_alone(cli):
    cli("report", "-", "-o", "r.html", stdin=(SAMPLES / "wrong-hit.log").read_bytes())
    assert sorted(os.listdir()) == ["cinncache-runs", "r.html"]
    assert_commands_work(cli, Path("r.html").read_text() + "".join(views()))


@pytest.mark.parametrize("line", ["cinncache list a;touch x", "cinncache forget x"])
def test_command_in_a_log_gets_no_copy_button(cli, line):
    log = (SAMPLES / "wrong-hit.log").read_text()
    log = log.replace("stop_gradient:", f'a:"`{line}`",stop_gradient:', 1)
    cli("report", save("a.log", log), "-o", "r.html")
    (card,) = cards()
    assert f"<code>{line}</code>" in card
    assert f'class="command">{line}' not in card


def test_one_crash_on_sixteen_ranks_is_one_card(cli):
    for rank in range(16):
        save(
            f"job/workerlog.{rank}", (SAMPLES / "crash.log").read_text().replace(" 23923 ", f" {100 + rank} ")
        )
    cli("report", "job", "-o", "r.html")
    (card,) = cards()
    assert "ranks 0-15" in card
    assert Path("r.html").read_text().count("<article") == 1


@pytest.mark.parametrize(
    ("path", "words"),
    [
        (
            SAMPLES / "transformer",
            "No problem found in transformer. Checked: the log of 1 process, 13 cache hits.",
        ),
        (real("full_b/llama.cu"), "No verdict: llama.cu.xz has no log"),
    ],
)
def test_report_with_no_problem_says_whether_it_looked(cli, path, words):
    cli("report", path, "-o", "r.html")
    assert words in Path("r.html").read_text()
    assert cards() == []


def ranks_of_which_the_third_has(*ops):
    for rank in range(4):
        log = Log(thread=100 + rank)
        log.program([chain(op) for op in (ops if rank == 2 else ("exp", "sin", "cos"))])
        save(f"job/workerlog.{rank}", log)
    return "job"


def test_group_that_a_rank_lacks_links_to_both_sides(cli):
    cli("report", ranks_of_which_the_third_has("exp", "cos"), "-o", "r.html")
    (note,) = re.findall(r"(?s)<article.*?</article>", Path("r.html").read_text())
    assert "rank 2 lacks ranks 0, 1, 3 fn_sin_" in text_of(note)
    assert "workerlog.0#1" in views()[int(re.search(r"#entry-(\d+)", note)[1]) - 1]
    assert 'data-filter="workerlog.2#1"' in note
    assert cards() == []


def test_replaced_group_stands_beside_its_successor_and_a_removed_one_has_its_ops(cli):
    cli("report", real("relu"), "--against", real("gelu"), "-o", "r.html")
    html = Path("r.html").read_text()
    assert re.findall(r"<b>(replaced|added|removed)</b>", html) == [
        "replaced",
        "replaced",
        "added",
        "removed",
        "removed",
    ]
    rows = [
        tuple(map(text_of, row)) for row in re.findall(r"<pre[^>]*>(.*?)</pre><pre[^>]*>(.*?)</pre>", html)
    ]
    assert any("pd_op.erf" in old and "pd_op.erf" not in new for old, new in rows)
    assert any("reduce_sum" in old and "reduce_sum" in new and old != new for old, new in rows)
    removed = views()[int(re.search(r'data-view="(\d+)"><summary>The ops of', html)[1])]
    assert re.search(r"op 0: \w+_op\.\w+\(", removed)


def test_entry_has_its_problem_its_verdict_and_the_line_of_the_finding(cli):
    cli("report", SAMPLES / "wrong-hit.log", "-o", "r.html")
    (view,) = views()
    assert 'href="#problem-1"' in view
    assert "for the colliding group, the code is wrong" in text_of(view)
    (line,) = re.findall(r'<mark class="finding".*', view)
    assert text_of(line) == (SAMPLES / "wrong-hit.log").read_text().split("\n")[65].strip()


def test_kernels_are_verified_only_if_asked_and_a_wrong_one_is_then_a_problem(cli):
    save("run/a.log", real_text("full_b/control"))
    save("run/a.cu", real_text("full_b/control.cu"))
    cli("report", "run", "-o", "r.html")
    assert all("not run: " in view for view in views())
    cli("report", "run", "--kernels", "-o", "r.html")
    assert all("the code agrees" in view for view in views())
    cli("report", DATA / "kernels" / "grid_reduce.log.xz", "--kernels", "-o", "r.html")
    assert ["A kernel does not compute" in card for card in cards()] == [True]
    assert sum('class="finding"' in view for view in views()) == 1


def test_small_things_are_worded_right(cli):
    cli("report", SAMPLES / "failed-check", "-o", "r.html")
    assert re.search(r"launch(es)? \S+\.cu:", text_of(views()[0]))
    log = Log()
    log.say("FusionOp count before lowering : *****[ 0 ]*****", "add_cinn_pass.cc:279")
    log.say("Time of lowering and compiling program: ***** [ 0 ] ***** seconds.", "add_cinn_pass.cc:372")
    cli("report", save("a.log", log), "-o", "r.html")
    html = Path("r.html").read_text()
    assert "compile time<b>under 1 s" in html
    assert '<table id="entries"' not in html


def test_boxes_of_real_groups_never_overlap(cli):
    cli("report", real("b_g3/resnet50"), "-o", "r.html")
    drawings = re.findall(r"(?s)<svg.*?</svg>", "".join(views()))
    assert len(drawings) > 0.8 * len(views())
    for drawing in drawings:
        found = re.findall(r'translate\((\d+) (\d+)\).*?width="(\d+)"', drawing)
        boxes = sorted((int(y), int(x), int(width)) for x, y, width in found)
        assert all(a[0] < b[0] or b[1] - a[1] > (a[2] + b[2]) / 2 for a, b in pairwise(boxes))


def test_diff_marks_omitted_lines_and_the_token_that_differs(cli):
    code = real_text("full_b/llama.cu")
    cli(
        "report",
        save("new.cu", code.replace("rsqrt_fp32", "rsqrt_fast")),
        "--against",
        save("old.cu", code),
        "-o",
        "r.html",
    )
    html = Path("r.html").read_text()
    assert set(re.findall("<mark>(.*?)</mark>", html)) == {"cinn_nvgpu_rsqrt_fp32", "cinn_nvgpu_rsqrt_fast"}
    assert "39 equal lines left out" in html
    assert "<code>GLOG_vmodule=&#39;*compil*=5&#39;</code> (<code>cinncache run</code>" in html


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
    page.locator("#view [open] pre .k").first.wait_for()
    assert page.url.endswith("#entry-1")
    assert "S0*768 >= 1024" in page.inner_text("#view")
    page.keyboard.press("Escape")
    page.locator("#view").wait_for(state="hidden")


@pytest.mark.browser
def test_hostile_text_is_inert(cli, visit):
    hostile_report(cli)
    page = visit("#entry-1")
    page.locator("#view pre").first.wait_for()
    assert HOSTILE[:44] in page.inner_text("#view")
    assert f"fn_{HOSTILE}" in page.inner_text("main")
    assert page.evaluate("[window.hacked, document.images.length]") == [None, 0]


@pytest.mark.browser
def test_diff_is_side_by_side_in_light_and_dark(cli, visit):
    monday, tuesday = save_two_releases()
    cli("report", tuesday, "--against", monday, "-o", "r.html")
    page = visit()
    old, new = page.locator("pre.old").first, page.locator("pre.new").first
    assert "scale=0.2" in old.text_content()
    assert "scale=0.166667" in new.text_content()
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
    page.locator("#view dl").first.wait_for()
    assert page.evaluate(
        "(body => body.scrollWidth <= body.clientWidth)(document.getElementById('view-body'))"
    )


@pytest.fixture
def llama(cli, visit):
    cli("report", real("full_b/llama"), "-o", "r.html")
    return visit()


def column(page, heading):
    at = page.locator("#entries th").all_inner_texts().index(heading)
    return page.locator(f"#entries tbody td:nth-child({at + 1})").all_inner_texts()


@pytest.mark.browser
def test_every_heading_sorts_both_ways_and_no_column_is_empty(llama):
    headings = llama.locator("#entries th").all_inner_texts()
    assert headings == ["host function", "hash", "computes", "ops", "groups", "kernels", "compile time"]
    for heading in headings:
        orders = []
        for _ in range(2):
            llama.get_by_role("button", name=heading, exact=True).click()
            orders.append(column(llama, heading))
        assert orders[0] == orders[1][::-1] != orders[1]
        if heading in ("ops", "hash", "compile time"):
            numbers = [float(text.split()[0]) for text in orders[heading == "hash"]]
            assert numbers == sorted(numbers, reverse=True)


@pytest.mark.browser
def test_filter_takes_any_part_of_a_name_and_what_the_table_shows_and_survives_a_reload(cli, llama):
    entries = cli.json("list", real("full_b/llama"))["entries"]

    def found(text):
        llama.fill("#search", text)
        return column(llama, "hash")

    for entry in entries:
        for key in (
            entry["description"],
            entry["fingerprint"],
            entry["groups"][-1],
            entry["kernels"][0]["name"],
        ):
            assert entry["hash"] in found(key), key
    for part in ("reduce", "elementwise", "ransp"):
        assert found(part) == [entry["hash"] for entry in entries if part in entry["host_function"]] != []
    assert found("no such thing") == []
    assert llama.locator("#nothing").is_visible()
    with_exp = [entry["hash"] for entry in entries if "pd_op.exp" in entry["ops"]]
    assert found("pd_op.exp") == with_exp
    assert not llama.locator("#nothing").is_visible()
    llama.reload()
    assert llama.input_value("#search") == "pd_op.exp"
    assert llama.evaluate("document.activeElement.id") == "search"
    assert column(llama, "hash") == with_exp
    assert len(with_exp) == 3


@pytest.mark.browser
def test_entry_closes_only_when_asked_and_keeps_the_place(llama):
    view, link = llama.locator("#view"), llama.locator("#entries a").nth(17)
    link.scroll_into_view_if_needed()
    place, box = llama.evaluate("scrollY"), link.bounding_box()
    llama.mouse.click(box["x"] + 5, box["y"] + 5)
    view.wait_for()
    llama.mouse.move(3, 3)
    llama.mouse.down(click_count=2)  # the second half of a slow double click
    llama.mouse.up(click_count=2)
    llama.mouse.move(400, 150)
    llama.mouse.down()
    llama.mouse.move(3, 300)
    llama.mouse.up()
    assert view.is_visible()
    assert llama.evaluate("String(getSelection())")

    llama.evaluate("document.getElementById('view-body').scrollTop = 600")
    close, body = llama.locator("#close").bounding_box(), llama.locator("#view-body").bounding_box()
    assert close["y"] + close["height"] <= body["y"]
    llama.click("#close")
    assert view.is_visible() is False
    assert llama.evaluate("scrollY") == place
    assert place > 0
    link.click()
    view.wait_for()
    llama.keyboard.press("Escape")
    llama.wait_for_url("**/r.html")
    assert view.is_visible() is False
    assert llama.evaluate("scrollY") == place
    link.click()
    view.wait_for()
    llama.go_back()
    view.wait_for(state="hidden")


BROKEN_WORDS = """() => {
  const broken = [], walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) for (const word of walker.currentNode.data.matchAll(/\\w+/g)) {
    const range = new Range();
    range.setStart(walker.currentNode, word.index);
    range.setEnd(walker.currentNode, word.index + word[0].length);
    if (new Set(Array.from(range.getClientRects(), (box) => Math.round(box.top))).size > 1)
    broken.push(word[0]); }
  return broken;
}"""


@pytest.mark.browser
@pytest.mark.parametrize("sample", ["transformer", "failed-check", "ranks", "wrong-hit.log"])
def test_no_word_breaks_at_800_pixels(cli, visit, sample):
    cli("report", shutil.copytree(SAMPLES, "samples") + f"/{sample}", "-o", "r.html")
    page = visit()
    page.set_viewport_size({"width": 800, "height": 800})
    assert page.evaluate(BROKEN_WORDS) == []
    assert page.locator(".scrolls").evaluate("box => box.scrollWidth <= box.clientWidth")


@pytest.mark.browser
def test_change_among_many_opens_on_a_click(cli, visit):
    builds = SAMPLES / "builds"
    cli("report", builds / "tuesday.log.xz", "--against", builds / "monday.log.xz", "-o", "r.html")
    page = visit()
    page.locator(".change summary").first.click()
    assert page.locator("pre.new mark").first.inner_text() == "28"


def focused(page):
    return page.evaluate("document.activeElement.hash")


@pytest.mark.browser
def test_back_leaves_the_page_after_escape_and_the_focus_survives_a_reload(llama):
    llama.locator("#entries a").nth(4).click()
    llama.locator("#view dl").first.wait_for()
    llama.reload()
    llama.locator("#view dl").first.wait_for()
    llama.keyboard.press("Escape")
    llama.wait_for_url("**/r.html")
    llama.locator('#entries a[href="#entry-5"]:focus').wait_for()
    llama.go_back()
    assert llama.url == "about:blank"


@pytest.mark.browser
def test_show_more_moves_the_focus_to_the_first_new_row(cli, visit):
    log = Log()
    log.program([chain("exp", dims=(n,)) for n in range(1, 210)])
    cli("report", save("a.log", log), "-o", "r.html")
    page = visit()
    page.locator("#more").press("Enter")
    assert focused(page) == "#entry-201"


@pytest.mark.browser
@pytest.mark.parametrize("name", ["99", "0", "x"])
def test_link_to_no_entry_says_so(cli, visit, name):
    cli("report", SAMPLES / "executor" / "gather-fail.log", "-o", "r.html")
    page = visit(f"#entry-{name}")
    page.locator("#view").wait_for()
    assert f'none is "{name}"' in page.inner_text("#view")


@pytest.mark.browser
def test_copy_puts_the_command_in_the_clipboard(cli, visit):
    cli("report", SAMPLES / "wrong-hit.log", "-o", "r.html")
    page = visit()
    page.get_by_role("button", name="Copy").first.click()
    page.get_by_role("button", name="Copied").wait_for()
    page.locator("#search").press("Control+v")
    assert page.input_value("#search") == "export FLAGS_enable_cinn_compile_cache=0"


@pytest.mark.browser
def test_large_group_is_wide_and_choosing_an_op_marks_its_lines(cli, llama):
    llama.set_viewport_size({"width": 1280, "height": 800})
    llama.fill("#search", "pd_op.exp")
    llama.locator("#entries a").first.click()
    row = llama.locator(".listing tr", has=llama.get_by_text("pd_op.exp", exact=True))
    assert row.locator("td").first.bounding_box()["width"] > 500
    row.get_by_role("button").click()
    marked = llama.locator(".chosen").all_text_contents()
    lines = llama.locator("[data-ops]").all_text_contents()
    assert set(marked) == {line for line in lines if "cinn_nvgpu_exp" in line} != set()
    llama.select_option("#op", "")
    assert llama.locator(".chosen").count() == 0


@pytest.mark.browser
def test_link_of_a_rank_shows_its_entries_and_an_entry_leads_to_its_problem(cli, visit):
    cli("report", ranks_of_which_the_third_has("exp", "cos"), "-o", "r.html")
    page = visit()
    page.get_by_role("link", name="what it did compile").click()
    assert column(page, "process") == ["workerlog.2#1"] * 2
    cli("report", SAMPLES / "wrong-hit.log", "-o", "r.html")
    page.goto("about:blank")
    visit("#entry-1").locator('#view a[href="#problem-1"]').click()
    page.locator("#view").wait_for(state="hidden")
