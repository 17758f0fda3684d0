"""What is made to be shared has no credential and no private path."""

from pathlib import Path

import pytest

from cinncache.output.privacy import for_sharing
from tests.commands.test_report import views
from tests.conftest import SAMPLES, save

TRACEBACK = """Traceback (most recent call last):
  File "/home/alice/secret-project/train.py", line 9, in <module>
    load("/data/alice/weights.bin", token="hunter2")
ValueError: cannot get https://bob:hunter2@files.example.com/w.bin?sig=hunter2 into /Users/alice/Library/w.bin
"""


@pytest.mark.parametrize(
    "text",
    [
        "https://bob:hunter2@example.com/a",
        "https://hunter2@example.com/a",
        "redis://:hunter2@example.com",
        "postgresql://bob:hun/ter2@db.example.com/a",
        "https://bob:hunter2...",
        "bob:hunter2@example.com:22",
        "url: /v1/w?x=1&X-Amz-Signature=hunter2 (Caused by",
        "password=hunter2",
        "{'api_key': 'hunter2 and more'}",
        '{"access_token": "hunter2"}',
        "AWS_SECRET_ACCESS_KEY=hunter2",
        "Authorization: Bearer hunter2",
        "cmd ['train.py', '--hf-token', 'hunter2']",
        "bad hf_hunter2abcdefghijklmnopq",
    ],
)
def test_credential_is_masked(text):
    assert "ter2" not in for_sharing(text)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("/home/alice/train.py:3: f(x)", "train.py:3: f(x)"),
        ("in /home/alice", "in ..."),
        ("'/mnt/nfs/alice/run/node3/workerlog.0'", "'node3/workerlog.0'"),
        ("../../alice/a.log:7", "a.log:7"),
        ("home/alice/a.log", ".../a.log"),
        (r"C:\Users\Alice Smith\a.log", "a.log"),
        ("/home/alice/.venv/lib/python3.10/site-packages/paddle/nn/a.py", "paddle/nn/a.py"),
        ("file:///home/alice/w.bin", "w.bin"),
        ("/alice/a.log", "a.log"),
    ],
)
def test_path_is_shortened(text, shown):
    assert for_sharing(text) == shown


@pytest.mark.parametrize(
    "text",
    [
        "/Sequential/Linear_1/",
        "(S0*8 + 3)//4/2 <= 1023",
        "logs/workerlog.0:12",
        "(at /paddle/paddle/cinn/ir/tensor.cc:12)",
        "see https://www.paddlepaddle.org.cn/install/quick and http://127.0.0.1:8080/a",
        "eos_token_id=2, num_tokens: 512",
        "cinn::ir::Token::next(int)",
        "Place(gpu:0)",
    ],
)
def test_other_text_is_left_alone(text):
    assert for_sharing(text) == text


@pytest.fixture
def log(tmp_path, monkeypatch):
    path = tmp_path / "alice" / "train.log"
    save(path, (SAMPLES / "wrong-hit.log").read_text() + TRACEBACK)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    return path


def assert_private(text, log):
    assert "hunter2" not in text
    assert "alice" not in text
    assert str(log.parent.parent) not in text


def test_report_is_private(cli, log):
    cli("report", log, "--against", log, "-o", "r.html")
    text = Path("r.html").read_text() + "".join(views())
    assert "files.example.com" in text
    assert_private(text, log)


def test_reproducer_is_private(cli, log):
    text = cli("repro", "17309936846221309475", log, "-o", "-").out
    assert "train.log:" in text
    assert_private(text, log)


@pytest.mark.parametrize(
    "words", [["errors"], ["audit"], ["ranks"], ["lookup", "17309936846221309475"]], ids=str
)
def test_markdown_is_private_and_json_is_whole(cli, log, words):
    text = cli(*words, log, "--format", "markdown").out
    assert "train.log" in text
    assert_private(text, log)
    assert str(log) in cli(*words, log, "--format", "json").out
