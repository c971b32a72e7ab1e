import pytest
from looking import AGE, INCOME, QUESTION, page_faults, survey
from PIL import Image
from samples import PENGUINS

from sureline.teaching import replay as players

LINE = "-y body_mass_g -x flipper_length_mm"
LESSONS = {
    "line": LINE,
    "curve": f"{LINE} --model curve",
    "sigmoid": "-y sex -x body_mass_g",
    "sigmoid of two": "-y sex -x body_mass_g -x bill_depth_mm",
    "perceptron": "-y species --positive Gentoo -x body_mass_g -x bill_depth_mm --model perceptron",
}
DRAWN = "[...document.querySelectorAll('.layer')].map(layer => layer.getAttribute('d')).join()"


@pytest.fixture
def replay(cli, open_page, tmp_path):
    def page_for(words):
        assert cli("replay", PENGUINS, *words.split(), "-o", "r.html").status == 0
        assert (tmp_path / "r.html").stat().st_size < 2e6
        return open_page(tmp_path / "r.html")

    return page_for


@pytest.mark.parametrize("lesson", LESSONS)
def test_defaults_converge_on_raw_data_and_the_slider_moves_the_fit(replay, lesson):
    page = replay(LESSONS[lesson])
    assert page.get_attribute("#ending", "data-status") == "converged"
    first = page.evaluate(DRAWN), page.inner_text("#caption")
    page.press("#step", "End")
    assert page.evaluate(DRAWN) != first[0]
    assert page.inner_text("#caption") != first[1]
    assert "nan" not in page.evaluate(DRAWN).lower()


def test_play_runs_and_pauses(replay):
    page = replay(LINE)
    page.click("#play")
    page.wait_for_function("() => document.getElementById('step').value > 2")
    page.press("#step", "Home")
    assert (page.inner_text("#play"), page.input_value("#step")) == ("Play", "0")


def test_the_keys_work_wherever_the_focus_is_and_back_keeps_the_picture_with_the_slider(replay):
    page = replay(LINE)
    for focus in "h1", "#play", "#step":
        page.click(focus)
        for key in "Home", "ArrowRight", "ArrowRight", "ArrowLeft":
            page.keyboard.press(key)
        assert page.inner_text("#caption").startswith("Step 1 of")
        for label in "Pause", "Play":
            page.keyboard.press("Space")
            assert page.inner_text("#play") == label
    page.keyboard.press("End")
    page.goto("about:blank")
    page.go_back()
    assert page.inner_text("#caption").startswith(f"Step {page.input_value('#step')} of")


def test_a_caption_never_breaks_a_number(replay):
    page = replay("-y bill_depth_mm -x body_mass_g --raw --steps 2")
    page.press("#step", "End")
    assert any("e-0" in each for each in page.locator("#caption .whole").all_inner_texts())
    assert "More steps will hardly help" in page.inner_text("#ending")


def test_long_labels_fit_a_phone_a_laptop_and_paper(cli, open_page, tmp_path):
    survey().to_csv("t.csv", index=False)
    cli("replay", "t.csv", "-y", QUESTION, "-x", INCOME, "-o", "r.html")
    page = open_page(tmp_path / "r.html")
    assert page_faults(page) == []
    assert page.evaluate(
        "[caption, ...document.querySelectorAll('svg')].every(e => e.getBoundingClientRect().bottom < 680)"
    )


@pytest.mark.parametrize("language", ["en", "ja"])
@pytest.mark.parametrize("lesson", ["sigmoid", "perceptron"])
def test_the_panels_are_whole_and_keep_still_on_any_screen(replay, lesson, language):
    page = replay(f"{LESSONS[lesson]} --raw --steps 30 --lang {language}")
    for width, height in (390, 844), (844, 390), (667, 320), (1366, 680):
        page.set_viewport_size({"width": width, "height": height})
        page.evaluate("() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        boxes = []
        for key in "Home", "ArrowRight", "End":
            page.keyboard.press(key)
            boxes.append([each.bounding_box() for each in page.locator("svg").all()])
        assert boxes[0] == boxes[1] == boxes[2]
        assert all(200 < box["height"] <= height - page.locator(".player").bounding_box()["height"] for box in boxes[0])
    assert page.evaluate("document.documentElement.scrollHeight") == 680


@pytest.mark.parametrize("words", [f"{LINE} --rate 1.1", f"{LINE} --rate 1e30", "-y sex -x body_mass_g --rate 50"])
def test_too_large_a_rate_diverges_and_says_so(replay, words):
    assert "Diverged" in replay(words).inner_text("#ending")


def test_a_long_run_is_thinned(replay):
    page = replay(f"{LESSONS['curve']} --rate 0.0001 --steps 2000")
    assert int(page.get_attribute("#step", "max")) < 500
    assert "Still short" in page.inner_text("#ending")


def test_the_perceptron_is_halted_on_overlap(replay):
    assert "never stop" in replay(f"{LESSONS['sigmoid of two']} --model perceptron").inner_text("#ending")


def test_a_gif_has_every_frame_and_its_whole_equation(cli, monkeypatch):
    survey().rename(columns={INCOME: INCOME * 2}).to_csv("t.csv", index=False)
    texts, strip = [], players._strip
    monkeypatch.setattr(players, "_strip", lambda text, *size: texts.append(text) or strip(text, *size))
    cli("replay", "t.csv", "-y", QUESTION, "-x", INCOME * 2, "-x", AGE, "--steps", 3, "--rate", 0.1, "-o", "r.gif")
    with Image.open("r.gif") as image:
        assert image.n_frames == 4
    assert (texts[-1].count("*"), texts[-1].count("…")) == (2, 0)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (f"{LINE} -x year", "needs 1 numeric feature"),
        ("-y species -x body_mass_g", "has 3 classes. Choose one against the rest with --positive: 'Adelie'"),
        ("-y species -x body_mass_g -x year --model perceptron", "has 3 classes. Choose one"),
        (f"{LINE} --model poisson", "Omit --model"),
        (f"{LESSONS['perceptron']} --rate 1", "no rate"),
        (f"{LESSONS['perceptron']} --coordinatewise", "Omit --coordinatewise"),
        (f"{LESSONS['sigmoid']} --model curve --raw", "--raw changes nothing"),
    ],
)
def test_what_cannot_be_replayed_is_refused(cli, words, cause):
    assert cause in cli("replay", PENGUINS, *words.split(), "-o", "r.html").error
