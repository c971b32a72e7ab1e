import queue
import threading

import pytest
import uvicorn

from sureline.web.server import serve


@pytest.fixture(scope="module")
def address():
    """A server in this process, so that a test can change its limits or hold up a fit."""
    announced, servers, run = queue.Queue(), queue.Queue(), uvicorn.Server.run
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(uvicorn.Server, "run", lambda server, sockets: (servers.put(server), run(server, sockets)))
        thread = threading.Thread(target=serve, args=[announced.put], kwargs={"browser": False}, daemon=True)
        thread.start()
        server = servers.get(timeout=60)
    yield announced.get()
    server.should_exit = True
    thread.join()


class Tab:
    """A person at the page. Each action waits for its answer."""

    def __init__(self, page):
        self.page = page

    def __getitem__(self, name):
        return self.page.locator(f'[id="{name}"]')

    def wait(self):
        self.page.wait_for_selector("#view[aria-busy=false]", state="attached")
        return self

    def open(self, path):
        with self.page.expect_response("**/show?*"):
            self.page.set_input_files("#chooser", path)
        return self.wait()

    def choose(self, control, value):
        self[control].select_option(value)
        return self.wait()

    def tick(self, column):
        self.page.get_by_role("checkbox", name=column, exact=True).click()
        return self.wait()

    def type(self, control, text):
        self[control].fill(text)
        return self.key("Enter")

    def key(self, name):
        self.page.keyboard.press(name)
        return self.wait()

    def click(self, button):
        """By its id, or its words."""
        self[button].or_(self.page.get_by_role("button", name=button)).first.click()
        return self.wait()

    def unfold(self, section):
        self[section].locator("summary").click()
        return self

    def download(self, what, folder):
        with self.page.expect_download() as started:
            self[what].click()
        started.value.save_as(path := folder / started.value.suggested_filename)
        self.wait()
        return path

    def rows(self, within):
        """The words of each row of the tables there."""
        return [row.split() for row in self[within].locator("tbody tr").all_inner_texts()]

    @property
    def formula(self):
        return self["formula"].input_value()


@pytest.fixture
def new_tab(browser, address):
    """The test fails if a page has an error, opens a dialog, or asks for anything that is not under the address."""
    context, faults = browser.new_context(viewport={"width": 1366, "height": 680}), []
    context.set_default_timeout(60_000)

    def visit(language="en"):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        page.goto(f"{address}?lang={language}")
        return Tab(page).wait()

    yield visit
    context.close()
    assert not faults


@pytest.fixture
def tab(new_tab):
    return new_tab()
