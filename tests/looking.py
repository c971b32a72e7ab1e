"""What a reader would object to in a picture or a page, and a table whose long labels provoke it."""

from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg

QUESTION = "Would you recommend our service to a friend or a colleague, all things considered?"
INCOME = "昨年一年間の世帯全体の収入（税込み、賞与と年金を含む、円）"
AGE = "Age of the respondent on the day of the interview (years)"
JOB = "Which of these best describes your employment status?"
JOBS = ["Self-employed or freelance", "Employed full time by a company", "定年退職、または働くことができない", "_other"]

PHONE, LAPTOP = {"width": 390, "height": 800}, {"width": 1366, "height": 680}
A4 = {"width": 680, "height": 1000}  # within its margins


def survey(n=400):
    rng = np.random.default_rng(0)
    income, age, job = np.exp(rng.normal(15.5, 0.6, n)).round(-3), rng.integers(20, 70, n), rng.choice(JOBS, n)
    score = 2.5 * (np.log(income) - 15.5) + (job == JOBS[0]) + 0.03 * (age - 45) + rng.logistic(size=n)
    return pd.DataFrame({QUESTION: np.where(score > 0, "Yes", "No"), INCOME: income, AGE: age, JOB: job})


def drawn_words(figure):
    """Each text that is really drawn, with its box."""
    FigureCanvasAgg(figure).draw()
    texts = list(figure.texts)
    for ax in figure.axes:
        texts += [ax._left_title, ax._right_title, *ax.texts]
        for axis in ax.xaxis, ax.yaxis:
            texts += [axis.label, *(each for tick in axis._update_ticks() for each in (tick.label1, tick.label2))]
        if legend := ax.get_legend():
            texts += [legend.get_title(), *legend.texts]
    return [(text.get_text(), text.get_window_extent()) for text in texts if text.get_visible() and text.get_text()]


def picture_faults(figure):
    words, page = drawn_words(figure), figure.bbox.padded(1)
    faults = [f"{text!r} is cut off" for text, box in words if not all(page.contains(*at) for at in box.corners())]
    faults += [f"{a!r} is over {b!r}" for (a, one), (b, two) in combinations(words, 2) if one.padded(-1).overlaps(two)]
    for ax in figure.axes:
        faults += [f"{text!r} is over a plot" for text, box in words if box.padded(-1).overlaps(ax.bbox)]
        if ax.get_label() != "<colorbar>" and ax.bbox.width < 1.8 * figure.dpi:
            faults.append(f"a plot is only {ax.bbox.width / figure.dpi:.1f} inches wide")
    return faults


_PAGE_FAULTS = r"""() => {
  const faults = [], width = document.documentElement.clientWidth, range = document.createRange();
  if (document.documentElement.scrollWidth > width) faults.push("the page scrolls sideways");
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode;
    const box = node.parentElement.closest("td, th, p, pre, h1, h2")?.getBoundingClientRect();
    if (!box) continue;
    range.selectNodeContents(node);
    for (const line of range.getClientRects())
      if (line.left < box.left - 1 || line.right > Math.min(box.right, width) + 1) faults.push(`${node.data} spills`);
    if (node.parentElement.closest("#command")) continue;
    for (const number of node.data.matchAll(/(?<![\w.])\d[\d.]*(e-?\d+)?/g)) {
      range.setStart(node, number.index);
      range.setEnd(node, number.index + number[0].length);
      if (new Set([...range.getClientRects()].map(line => line.top)).size > 1) faults.push(`${number[0]} is broken`);
    }
  }
  for (const picture of document.querySelectorAll("img, svg")) {
    // Both count 100 units to the inch, and a picture's smallest text is 9 points.
    const shown = picture.getBoundingClientRect(), drawn = picture.viewBox?.baseVal.width ?? picture.naturalWidth / 1.6;
    if (shown.right > width + 1) faults.push("a picture spills");
    if (12.5 * shown.width / drawn < 9) faults.push(`a picture's text is ${12.5 * shown.width / drawn} pixels high`);
  }
  return faults;
}"""


def page_faults(page):
    faults = []
    for size, media in (PHONE, "screen"), (A4, "print"), (LAPTOP, "screen"):
        page.set_viewport_size(size)
        page.emulate_media(media=media)
        page.evaluate("() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        page.wait_for_function("() => [...document.images].every(image => image.complete)")
        faults += [f"at {size['width']}: {fault}" for fault in page.evaluate(_PAGE_FAULTS)]
    return faults
