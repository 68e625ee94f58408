"""The page, driven in Chromium."""

import base64
import csv
import re
import shutil
import threading

import pytest
from playwright.sync_api import expect

from benchmarks.clients import chromium
from benchmarks.drawings import KINDS, plant
from fsvqa_tf import Answerer, UserError
from fsvqa_tf.web.photos import Uploads
from tests.web.conftest import serving

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
expect.set_options(timeout=30_000)
QUESTION = "Which plant is this?"
MARKUP = "<img src=x onerror=alert(1)>"
CAMERA = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
TRANSFER = """([kind, name, encoded]) => {
  const data = new DataTransfer();
  data.items.add(new File([Uint8Array.from(atob(encoded), (c) => c.charCodeAt(0))], name));
  const options = { bubbles: true, cancelable: true, dataTransfer: data, clipboardData: data };
  document.body.dispatchEvent(new (kind === "drop" ? DragEvent : ClipboardEvent)(kind, options));
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium(*CAMERA) as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Fails its test on a script's error, a breach of the content policy or an outside call."""
    faults = []
    with browser.new_page() as page:
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda m: "Content Security" in m.text and faults.append(m.text))
        page.on("request", lambda r: "//127.0.0.1:" in r.url or faults.append(r.url))
        yield page
    assert not faults


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def choose(page, name, files):
    with page.expect_file_chooser() as chooser:
        button(page, name).last.click()
    chooser.value.set_files(files)


def transfer(page, kind, name, data):
    page.evaluate(TRANSFER, [kind, name, base64.b64encode(data).decode()])


def enter(page, text):
    page.keyboard.insert_text(text)
    page.keyboard.press("Enter")


def taught(client):
    return sorted((lesson["image"], lesson["answer"]) for lesson in client.lessons().values())


@pytest.fixture
def plants(tmp_path):
    """A folder of folders, with the strays that real ones have."""
    for kind in KINDS[:2]:
        (tmp_path / "plants" / kind).mkdir(parents=True)
        for seed in range(2):
            (tmp_path / f"plants/{kind}/{kind}{seed}.jpg").write_bytes(plant(kind, seed))
    for stray in ("cactus/broken.jpg", "cactus/.DS_Store", "notes.txt"):
        (tmp_path / "plants" / stray).write_text("no photo")
    return tmp_path / "plants"


def test_ask_correct_and_undo_from_the_keyboard(page, client, monkeypatch):
    photo, question = plant("tulip", 0), "What colour is the circle?"
    page.goto(client.url)
    button(page, "Choose a photo").wait_for()
    transfer(page, "drop", "notes.jpg", b"no photo")
    expect(page.get_by_role("alert")).to_contain_text("notes.jpg: The photo is not a JPEG")
    transfer(page, "paste", f"{MARKUP}.jpg", photo)
    enter(page, question)
    first = client.ask(photo, question)[0]["answer"]
    expect(page.locator(".best")).to_have_text(first)

    # The server lets the upload go, and the page must send it again.
    get, misses = Uploads.get, [None]
    monkeypatch.setattr(Uploads, "get", lambda *given: misses.pop() if misses else get(*given))
    button(page, "Correct it").press("Enter")
    enter(page, MARKUP)
    expect(page.locator(".best")).to_have_text(MARKUP)
    expect(page.locator(".because img")).to_have_js_property("naturalWidth", 640)
    assert taught(client) == [(f"{MARKUP}.jpg", MARKUP)] and not misses
    page.keyboard.press("Tab")
    expect(button(page, "Undo")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".best")).to_have_text(first)
    assert taught(client) == []


def test_teach_a_folder_then_rename_remove_and_forget(page, client, plants):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{client.url}/#teach")
    choose(page, "Add a folder of folders", plants)
    expect(page.get_by_text("plants/notes.txt")).to_be_visible()
    button(page, "Teach").click()
    expect(page.locator(".notice")).to_contain_text("Learned 2 answers from 4 photos.")
    expect(page.get_by_text("plants/cactus/broken.jpg")).to_be_visible()
    assert taught(client) == [(f"{k}{n}.jpg", k) for k in KINDS[:2] for n in range(2)]

    page.get_by_role("link", name="What it knows", exact=True).click()
    accuracy = client.call("held-out")["per_answer"]["cactus"]["accuracy"]
    expect(page.locator(".known .tag").first).to_have_text(f"{accuracy:.0f}% right")
    button(page, "Rename cactus").click()
    enter(page, MARKUP * 2)
    expect(page.get_by_role("heading", name=MARKUP * 2)).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    button(page, "Remove cactus0.jpg").click()
    button(page, "Remove").click()
    expect(page.get_by_text("Needs a second photo")).to_be_visible()
    button(page, "Forget daisy").click()
    button(page, "Forget").click()
    expect(page.locator(".known > li")).to_have_count(1)
    assert taught(client) == [("cactus1.jpg", MARKUP * 2)]


def test_a_very_long_file_name_keeps_its_folders_answer(page, client, plants):
    (plants / "daisy/daisy0.jpg").rename(plants / "daisy" / f"{'x' * 200}.jpg")
    page.goto(f"{client.url}/#teach")
    choose(page, "Add a folder of folders", plants)
    button(page, "Teach").click()
    expect(page.locator(".notice")).to_contain_text("Learned 2 answers from 4 photos.")
    assert sorted(answer for _, answer in taught(client)) == ["cactus", "cactus", "daisy", "daisy"]


def test_a_dropped_folder_is_taught_in_batches_and_undone_whole(page, client, tmp_path):
    photos = {kind: plant(kind, 0) for kind in KINDS[:2]}
    for number, kind in enumerate(KINDS[:2] * 17):
        (folder := tmp_path / "archive/plants" / kind).mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.jpg").write_bytes(photos[kind] + bytes([number]))
    page.goto(f"{client.url}/#teach")
    button(page, "Teach").wait_for()
    dragged = {"items": [], "files": [str(tmp_path / "archive")], "dragOperationsMask": 1}
    tools = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        tools.send("Input.dispatchDragEvent", {"type": step, "x": 20, "y": 200, "data": dragged})
    expect(page.get_by_text("17 photos", exact=True)).to_have_count(2)
    button(page, "Teach").click()
    expect(page.locator(".notice")).to_contain_text("Learned 2 answers from 34 photos.")
    assert taught(client) == sorted((f"{n}.jpg", KINDS[n % 2]) for n in range(34))
    button(page, "Undo").click()
    expect(page.locator(".notice")).to_have_text("Undid 34 lessons.")
    assert taught(client) == []


def test_teaching_from_the_camera_can_be_cancelled_and_continued(page, client, held_teaching):
    page.goto(f"{client.url}/#teach")
    page.get_by_label("Answer", exact=True).fill("SKU-1")
    button(page, "Take one").click()
    expect(page.locator("video")).not_to_have_js_property("videoWidth", 0)
    button(page, "Take it").click()
    expect(page.get_by_text("1 photo", exact=True)).to_be_visible()
    button(page, "Teach").click()
    assert held_teaching.reached.wait(60)
    with page.expect_response(lambda reply: reply.request.method == "DELETE"):
        button(page, "Cancel").click()
    held_teaching.release.set()
    expect(page.locator(".notice")).to_have_text("Cancelled. Nothing was taught.")
    assert taught(client) == []
    button(page, "Teach").click()
    expect(page.locator(".notice")).to_contain_text("Learned 1 answer from 1 photo.")
    assert [answer for _, answer in taught(client)] == ["SKU-1"]


def test_review_from_the_keyboard_and_download_the_table(page, client, plants):
    question = "What colour is the circle?"
    best = {
        f"plants/{path.parent.name}/{path.name}": client.ask(path.read_bytes(), question)[0]
        for path in plants.glob("*/*[01].jpg")
    }
    order = sorted(best, key=lambda name: (best[name]["score"], name))
    page.goto(f"{client.url}/#review")
    choose(page, "Choose a folder", plants)
    page.get_by_label("Question").fill(question)
    button(page, "Ask of each").click()
    expect(page.get_by_role("option")).to_contain_text(order)
    page.keyboard.press("Enter")
    enter(page, "=SKU")
    enter(page, "a slip")
    page.keyboard.press("Control+z")
    with page.expect_download() as download:
        button(page, "Download the table as CSV").click()
    confirmed = best[order[0]]["answer"]
    first, second = (name.rpartition("/")[2] for name in order[:2])
    assert taught(client) == sorted([(first, confirmed), (second, "=SKU")])
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [(row["file"], row["answer"], row["status"]) for row in rows] == [
        (order[0], confirmed, "confirmed"),
        (order[1], "'=SKU", "corrected"),
        *((name, best[name]["answer"], "unreviewed") for name in order[2:]),
    ]


def test_export_and_download(page, client, monkeypatch):
    def export(answerer, folder):  # test_api.py runs a real one
        (folder / "1").mkdir(parents=True)
        (folder / "1/saved_model.pb").touch()
        return folder / "1"

    monkeypatch.setattr(Answerer, "export", export)
    page.goto(f"{client.url}/#export")
    button(page, "Export now").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download version 1").click()
    assert b"1/saved_model.pb" in download.value.path().read_bytes()


def test_a_first_start_with_a_token_a_failed_download_and_a_restart(
    page, tiny_pretrained, tmp_path, monkeypatch
):
    token, load, online = "a-token-of-some-length", Answerer.load, threading.Event()
    failures = [UserError("Cannot download the weights.")]

    def download(path, encoder):
        if path == "pretrained" and failures:
            raise failures.pop()
        assert online.wait(60)
        return load(path)

    monkeypatch.setattr(Answerer, "load", download)
    monkeypatch.setattr("platformdirs.user_data_path", lambda name: tmp_path)
    monkeypatch.setenv("FSVQA_TOKEN", token)
    with serving() as client:
        for path in ("/api/state", "/api/photos/0", "/v1/models/vqa"):
            assert client.get(path, headers={"Authorization": "Bearer é"}).status_code == 401
        page.goto(client.url)
        page.get_by_label("Token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("That is not this server's token.")
        page.goto(f"{client.url}/#token={token}")
        expect(page.get_by_text("Cannot download the weights.")).to_be_visible()
        expect(page).not_to_have_url(re.compile(token))
        button(page, "Try again").click()
        expect(page.get_by_text("Opening the model")).to_be_visible()
        online.set()
        expect(page.get_by_role("heading", name="Ask about a photo")).to_be_visible()
        client.headers["Authorization"] = f"Bearer {token}"
        client.teach(plant("tulip", 0), QUESTION, "SKU-1")
    page.get_by_role("link", name="What it knows").click()
    expect(page.get_by_role("alert").last).to_contain_text("The server does not answer.")
    monkeypatch.delenv("FSVQA_TOKEN")
    assert [lesson.answer for lesson in load(tmp_path / "vqa").lessons] == ["SKU-1"]
    with serving() as client:
        assert taught(client) == [("a.jpg", "SKU-1")]
