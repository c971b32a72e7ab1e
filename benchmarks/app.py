"""How soon the page is up, and answers each change. The analysis is timed at the server's door, and the lessons in a
browser."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.request import Request, urlopen

import numpy as np
import polars as pl
import psutil
from playwright.sync_api import sync_playwright

import sureline

CHANGES = {
    "a line": {"target": "y", "features": ["x0"]},
    "a line for each group": {"target": "y", "features": ["x0"], "group": "group"},
    "a curve": {"target": "y", "features": ["x0"], "form:x0": "s"},
    "two classes, on four columns": {"target": "passed", "features": ["x0", "x1", "x2", "group"]},
    "rows from the same subject": {"target": "y", "features": ["x0"], "subject": "subject"},
}
LARGE_ROWS = 2_300_000  # 200 MB
LESSONS = ["parabola", "line", "curve", "proportion", "sigmoid", "perceptron"]
# From each input to the frame after its answer has been drawn.
STOPWATCH = """
window.report = () => {};
let began = null;
for (const type of ["input", "pointermove"]) addEventListener(type, (event) => (began = event.timeStamp), true);
new MutationObserver(() => {
  const since = began, to = report;
  if (view.ariaBusy === "false") requestAnimationFrame(() => setTimeout(() => to(performance.now() - since)));
}).observe(view, { attributeFilter: ["aria-busy"] });
"""


def table(n):
    random = np.random.default_rng(0)
    x, subject = random.normal(size=(9, n)).round(5), random.integers(0, 50, n)
    y = (np.sin(x[0]) + x[1] + random.normal(size=50)[subject] + random.normal(size=n)).round(4)
    columns = {f"x{j}": column for j, column in enumerate(x)}
    return pl.DataFrame(
        columns | {"group": random.choice(["a", "b", "c"], n), "subject": subject, "y": y, "passed": (y > 0) * 1}
    )


def show(address, choices):
    """The seconds until the numbers and until the pictures, and the tab's record of the fit."""
    posted = json.dumps({"choices": choices, "earlier": [], "changed": "", "cancelled": False}).encode()
    start, numbers = time.perf_counter(), None
    with urlopen(address + "show", posted) as response:
        for message in map(json.loads, response):
            if numbers is None and message.get("fit"):
                numbers = time.perf_counter() - start
    assert 'class="problem"' not in message["html"]
    return numbers, time.perf_counter() - start, message["fit"]


def run():
    start = time.perf_counter()
    command = [sys.executable, "-m", "sureline", "app", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as app, tempfile.TemporaryDirectory() as folder:
        try:
            address, server = re.search(r"http\S+", app.stdout.readline())[0], psutil.Process(app.pid)
            urlopen(address).close()
            show(address, {})
            print(f"\nThe page is up in {time.perf_counter() - start:.1f} s ({cpu(server):.1f} s of CPU).\n")
            show(address, {"file": "standards"})  # the libraries load while a person finds their file
            time_lessons(address, server)
            print("\n| rows | change | numbers, s | with pictures, s | CPU, s |\n| --- | --- | --- | --- | --- |")
            for n, changes in ((1000, list(CHANGES)), (LARGE_ROWS, list(CHANGES)[:4])):
                table(n).write_csv(path := Path(folder, f"{n}.csv"))
                time_changes(address, server, path, n, changes)
            print(f"\nThe large file has {path.stat().st_size / 1e6:.0f} MB.", end=" ")
            print(f"The server ends with {server.memory_info().rss / 1e9:.1f} GB in memory.")
        finally:
            app.terminate()


def time_changes(address, server, path, n, changes):
    start, before = time.perf_counter(), cpu(server)
    with path.open("rb") as file, urlopen(Request(f"{address}upload?name={path.name}", file)) as response:
        token = json.load(response)["token"]
    show(address, {"file": token})
    print(f"| {n:,} | opening the file | {time.perf_counter() - start:.2f} | | {cpu(server) - before:.2f} |")
    for name in changes:
        before = cpu(server)
        numbers, pictures, fit = show(address, {"file": token} | CHANGES[name])
        print(f"| {n:,} | {name} | {numbers:.2f} | {pictures:.2f} | {cpu(server) - before:.2f} |", flush=True)
        assert fit["rows"] == n
        if n < LARGE_ROWS:
            assert np.isclose(fit["aic"], sureline.fit(fit["formula"], path).summary().to_dict()["aic"])


def time_lessons(address, server):
    """Each at the end of its run, with the answer shown, so that a drag repeats both the descent and the exact fit."""
    print("| lesson | points | drag, median ms | slowest | slider, median ms | slowest | CPU with the browser, ms |")
    print("| --- " * 7 + "|")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 680})
        page.goto(address)
        page.click('[id="example.penguins"]')
        page.wait_for_selector("#view[aria-busy=false] figure img")
        page.goto(f"{address}lessons")
        page.evaluate(STOPWATCH)
        for own in (False, True):
            for lesson in LESSONS:
                for selector in (f'[href="#{lesson}"]', "#own" if own else "#reset", "#revealed"):
                    page.click(selector)
                    page.wait_for_timeout(50)
                    page.wait_for_selector("#view[aria-busy=false]")
                processes = psutil.Process().children(recursive=True)
                busy = [server, *(each for each in processes if "chrom" in each.name())]
                before = sum(map(cpu, busy))
                drags, slides = drag_and_slide(page, "#bumps" if lesson == "curve" else "#hand0")
                each = 1000 * (sum(map(cpu, busy)) - before) / (len(drags) + len(slides))
                figures = [np.median(drags), max(drags), np.median(slides), max(slides), each]
                print(f"| {lesson} | {'penguins' if own else 'its own'} |", *(f"{ms:.0f} |" for ms in figures))


def drag_and_slide(page, slider):
    def wait_for(action, *arguments):
        page.evaluate("void (window.waited = new Promise((resolve) => (report = resolve)))")
        action(*arguments)
        return page.evaluate("waited")

    wait_for(page.press, "#step", "End")
    box = page.locator("#panel0").bounding_box()
    x, y = box["x"] + 0.5 * box["width"], box["y"] + 0.3 * box["height"]
    page.mouse.move(x, y)
    page.mouse.down()
    page.wait_for_selector("#view[aria-busy=false]")
    drags = [wait_for(page.mouse.move, x + 8 * k, y - 3 * k) for k in range(1, 13)]
    page.mouse.up()
    return drags, [wait_for(page.press, slider, "ArrowRight") for _ in range(12)]


def cpu(process):
    return sum(process.cpu_times()[:2])
