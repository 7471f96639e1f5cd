"""The dashboard in a native window, with the parts of a browser that a web view lacks."""

import html
import importlib.util
import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

ASSETS = Path(__file__).parents[2] / "static/assets"
NOTICE_SECONDS = 1
# The text goes as arguments, so none of it is read as script.
APPLE_SCRIPT = "on run {heading, body}\ndisplay notification body with title heading\nend run"


def show_window(home: Path, link: str) -> str | None:
    """Show `link` in a window until that is closed. Returns why there can be no window, or None."""
    if not importlib.util.find_spec("webview"):
        return "A window needs brevi's `desktop` extra"
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return "There is no display for a window"
    # In a process of its own: Qt aborts when it lacks a system library, and keeps Python's signal handlers waiting.
    process = multiprocessing.get_context("spawn").Process(target=_run, args=[home, link])
    process.start()
    try:
        process.join()
    finally:
        process.terminate()
    return "The window failed" if process.exitcode else None


def _run(home: Path, link: str) -> None:
    """The window's own process."""
    import webview

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the command's to handle
    window = webview.create_window(
        "brevi", link, width=1360, height=860, min_size=(420, 480), text_select=True, zoomable=True
    )
    options = {}
    if sys.platform == "linux":
        window.events.before_show += _equip_qt
        options = {"gui": "qt", "icon": next(map(str, ASSETS.glob("mark-*.svg")), None)}
    else:
        webview.settings["ALLOW_DOWNLOADS"] = True
    window.events.shown += lambda: threading.Thread(target=_pass_on_notices, args=[window], daemon=True).start()
    webview.start(private_mode=False, storage_path=str(home / "window"), **options)


def _equip_qt(window: Any) -> None:
    """Turn on the clipboard and downloads. pywebview's own download handler calls a method that Qt 6 has dropped."""
    page = window.native.webview.page()
    settings = page.settings()
    settings.setAttribute(settings.WebAttribute.JavascriptCanAccessClipboard, True)
    page.profile().downloadRequested.connect(lambda download: download.accept())


def _pass_on_notices(window: Any) -> None:
    """Poll the page for notices, and show them on the desktop.

    The page cannot call out: pywebview's bridge needs `eval`, which the content policy forbids.
    """
    command = ["osascript", "-e", APPLE_SCRIPT] if sys.platform == "darwin" else ["notify-send", "--app-name=brevi"]
    while not window.events.closed.wait(NOTICE_SECONDS):
        for title, body in json.loads(window.run_js("window.takeNotices?.()") or "[]"):
            if shutil.which(command[0]):
                shown = body if sys.platform == "darwin" else html.escape(body, quote=False)  # or it is read as markup
                subprocess.run([*command, "--", title, shown], stdin=subprocess.DEVNULL)
