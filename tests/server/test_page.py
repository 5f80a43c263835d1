import base64
import json
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser(two_languages):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    flags = [
        "--disable-gpu",
        "--disable-quic",
        "--disable-background-networking",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={two_languages}",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def page(browser):
    """A page that may raise no error, break no security policy and load nothing from elsewhere."""
    page = browser.new_page()
    errors, urls = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda said: "Security Policy" in said.text and errors.append(said.text))
    page.on("request", lambda request: urls.append(request.url))
    yield page
    origin = page.evaluate("location.origin")
    page.close()
    assert errors == []
    assert [url for url in urls if not url.startswith((origin, "blob:", "data:"))] == []


def drop(page, name, content):
    page.locator("#drop").wait_for()
    script = """([name, text]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([Uint8Array.from(atob(text), c => c.charCodeAt(0))], name));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.evaluate(script, [name, base64.b64encode(content).decode()])


def test_a_dropped_file_shows_its_timeline_and_plays_by_mouse_and_keyboard(
    page, server, two_languages
):
    page.goto(server.url)
    page.get_by_label("Choose among").fill("ital, EN")
    page.keyboard.press("Enter")
    name = "<img src=x onerror=alert(1)>.wav"
    drop(page, name, two_languages.read_bytes())
    expect(page.locator("#stretches li")).to_contain_text(["Italian", "English"])
    expect(page.locator("#name")).to_have_text(name)
    strokes = "paths => new Set(paths.map(path => getComputedStyle(path).stroke)).size"
    assert page.locator("#wave path").evaluate_all(strokes) >= 2

    with page.expect_download() as download:
        page.get_by_text("Save JSON").click()
    _, english = json.loads(download.value.path().read_text())["stretches"]
    page.locator("#lane > div").nth(1).click()
    page.wait_for_function("() => audio.played.length")
    assert page.evaluate("audio.played.start(0)") == pytest.approx(english["start"], abs=0.05)

    page.keyboard.press("ArrowLeft")
    expect(page.locator("#stretches .current")).to_contain_text("Italian")
    expect(page.locator("#play")).to_have_text("Pause")
    page.keyboard.press("Space")
    expect(page.locator("#play")).to_have_text("Play")
    page.keyboard.press("+")
    assert page.evaluate("view.scrollWidth / view.clientWidth") == pytest.approx(2, abs=0.01)

    page.set_viewport_size({"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_failures_are_explained(page, server, examples):
    page.goto(server.url)
    alert = page.get_by_role("alert")
    drop(page, "notes.txt", b"hello")
    expect(alert).to_contain_text("notes.txt: not audio")
    page.set_input_files("#file", {"name": "a.wav", "mimeType": "", "buffer": bytes(3_000_001)})
    expect(alert).to_contain_text("larger than the limit of 3 MB")
    page.get_by_role("button", name="Use the microphone").click()
    expect(alert).to_contain_text("The microphone is blocked")

    page.set_input_files("#file", examples / "synthetic-ring-tone.opus")
    expect(page.locator("#verdict")).to_have_text("No speech")
    expect(alert).to_be_hidden()


def test_the_token_opens_the_page_and_the_microphone_is_followed_live(page, private_server):
    page.context.grant_permissions(["microphone"])
    page.goto(private_server.url)
    page.get_by_label("token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("The token is wrong")
    page.get_by_label("token").fill(private_server.token)
    page.keyboard.press("Enter")

    page.get_by_role("button", name="Use the microphone").click()
    expect(page.locator("#now")).to_have_text(re.compile("Italian"))
    expect(page.locator("#elapsed")).not_to_have_text(re.compile("0:0[0-3]"))
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#stretches li").first).to_contain_text("Italian")


def test_the_api_page_sends_a_file(page, server, examples):
    page.goto(f"{server.url}/docs")
    page.get_by_text("/identify").click()
    page.set_input_files("input[type=file]", examples / "synthetic-german.opus")
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"language": "de"')
