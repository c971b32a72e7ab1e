"""Take the manual's pictures of the page. `make pictures` runs this, and it needs chromium."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

command = [sys.executable, "-m", "sureline", "app", "--no-browser"]
with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as app, sync_playwright() as playwright:
    try:
        address = re.search(r"http\S+", app.stdout.readline())[0]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for language, name in [("en", "app.png"), ("ja", "app-ja.png")]:
            page = browser.new_page(viewport={"width": 1366, "height": 790})
            page.goto(f"{address}?lang={language}")
            page.click('[id="example.penguins"]')
            page.wait_for_selector("#view[aria-busy=false] figure img")
            page.evaluate("document.activeElement.blur()")
            page.wait_for_timeout(1000)  # for the picture and the font
            page.screenshot(path=Path(__file__).with_name(name))
            page.set_viewport_size({"width": 1366, "height": 680})
            page.goto(f"{address}lessons?lang={language}#line")
            page.wait_for_selector("#view[aria-busy=false]")
            page.check("#revealed")
            page.locator("#step").fill("6")
            page.evaluate("document.activeElement.blur()")
            page.wait_for_timeout(1000)
            page.screenshot(path=Path(__file__).with_name(name.replace("app", "lessons")))
    finally:
        app.terminate()
