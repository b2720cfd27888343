"""The report, as headless Chromium shows it."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

import franchise

QUICK = {"tune": 30, "draws": 10, "quiet": True}
MARKUP = "</script><img src=x onerror=document.title='ran'>$\\frac$"
FLAGS = "headless no-first-run disable-gpu disable-quic disable-sync disable-component-update"


@pytest.fixture(scope="module")
def browser():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("needs chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in [*FLAGS.split(), "disable-background-networking", "disable-dev-shm-usage"]:
        options.add_argument(f"--{flag}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


@pytest.fixture
def open_report(browser, cli, tmp_path):
    """Open a fit's report, check that it is whole and self-contained, and give its text."""

    def visit(fit):
        fit.save("fit.nc")
        assert cli("report", "fit.nc", "-o", "report.html").status == 0
        browser.get((tmp_path / "report.html").as_uri())
        assert browser.execute_script("return performance.getEntriesByType('resource')") == []
        widths = browser.execute_script("return [...document.images].map(i => i.naturalWidth)")
        assert len(widths) >= 2
        assert min(widths) > 500
        assert browser.get_log("browser") == []
        return browser.execute_script("return document.body.textContent")

    return visit


@pytest.mark.slow
def test_topics_can_be_searched_and_opened(browser, open_report):
    texts = ["wave tide sail " * 9] * 20 + ["barn plow soil " * 9] * 20
    text = open_report(franchise.topics.fit(texts, **QUICK))
    assert all(word in text for word in ("cover 50%", "R-hat", "capacity"))
    topics = browser.find_elements(By.TAG_NAME, "section")[-1]
    topics.find_element(By.TAG_NAME, "input").send_keys("TOPIC 1")
    (card,) = (c for c in topics.find_elements(By.CLASS_NAME, "card") if c.is_displayed())
    assert "Document" not in card.text
    card.click()
    assert "Document" in card.text


@pytest.mark.slow
def test_a_theme_leads_to_its_topics_words_and_documents_and_back(browser, open_report):
    texts = ["wave tide sail " * 9] * 30 + ["barn plow soil " * 9] * 20
    fit = franchise.topics.fit(texts, **QUICK).themes(2, names={1: MARKUP})
    open_report(fit)
    browser.find_elements(By.TAG_NAME, "input")[-1].send_keys("wave")  # which hides the other topic
    theme = browser.find_element(By.ID, "Theme-1")
    theme.find_element(By.TAG_NAME, "summary").click()
    assert all(
        words in theme.text for words in (MARKUP, "Distinctive words", "barn plow soil barn")
    )
    (link := theme.find_element(By.TAG_NAME, "a")).click()
    topic = browser.find_element(By.CSS_SELECTOR, ":target")
    assert topic.text.startswith(link.text)
    assert "barn plow soil barn" in topic.text
    top = browser.execute_script("return arguments[0].getBoundingClientRect().top", topic)
    assert -1 <= top < browser.execute_script("return innerHeight")
    topic.find_element(By.TAG_NAME, "a").click()
    assert browser.find_element(By.CSS_SELECTOR, ":target") == theme
    assert browser.title == "franchise topics report"


def test_markup_in_documents_words_groups_and_file_names_stays_text(browser, open_report, tmp_path):
    (tmp_path / "texts").mkdir()
    name = MARKUP.replace("/", "")
    (tmp_path / "texts" / name).write_text(f"wave {MARKUP}")
    (tmp_path / "texts" / "other").write_text("wave")
    (tmp_path / f"{name}.csv").write_text(f"side\n{MARKUP}\nother\n")
    settings = {"vocabulary": ["wave", MARKUP], "metadata": f"{name}.csv", "group": "side"}
    text = open_report(franchise.topics.fit("texts", **settings, **QUICK))
    assert f"wave {MARKUP}" in text
    assert f"Document {name}" in text
    assert browser.title == "franchise topics report"
    assert len(browser.find_elements(By.TAG_NAME, "script")) == 1


@pytest.mark.slow
def test_ramachandran_shows_its_density_maps(browser, open_report, examples):
    fit = franchise.ramachandran.fit(examples / "angles.csv.gz", chains=1, **QUICK)
    assert "25,917 residues" in open_report(fit)
    assert browser.find_elements(By.CSS_SELECTOR, "section img")


@pytest.mark.slow
def test_haplotypes_show_sharing_and_mosaics_with_names_as_text(open_report):
    calls = [[[0, 1], [0, 0], [1, 1]]] * 9
    fit = franchise.haplotypes.fit(calls, populations={"0": MARKUP, "1": "B", "2": "B"}, **QUICK)
    assert all(word in open_report(fit) for word in ("Sharing", "Mosaics"))


@pytest.mark.slow
def test_a_mixture_shows_its_clusters_and_keeps_names_as_text(browser, open_report, examples):
    table = pd.read_csv(examples / "penguins.csv").rename(columns={"body_mass_g": MARKUP})
    text = open_report(
        franchise.mixture.fit(table.replace("Dream", MARKUP), group="island", **QUICK)
    )
    assert all(words in text for words in ("How many clusters", "group's proportions", MARKUP))
    assert browser.title != "ran"


@pytest.mark.slow
def test_images_show_their_regions_and_who_shares_them(open_report):
    pictures = list(np.random.default_rng(0).random((2, 30, 40, 3)))
    assert "Which images share" in open_report(franchise.images.fit(pictures, **QUICK))
