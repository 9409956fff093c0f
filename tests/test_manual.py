"""The manual's commands and examples, as they are written but for their sizes."""

import json
import random
import re
import shlex
import shutil
from glob import glob
from pathlib import Path

import pyarrow as pa
import pytest
import typer
from typer.testing import CliRunner

import crawlmill
from crawlmill.cli.main import app
from crawlmill.demo.crawl import warc_response, write_crawl
from tests.samples import documents, prose, write_jsonl
from tests.servers.llm import MODEL

ROOT = Path(__file__).parents[1]
PAGES = {path.stem: path for path in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"))}
TINY = "--set", "width=32", "--set", "layers=1", "--set", "context=64", "--set", "batch=4"
ADDED = {
    "annotate": ("--model", MODEL),
    "rewrite": ("--model", MODEL),
    "train": (*TINY, "--tokens", "1k"),
    "compare": (*TINY, "--tokens", "512", "--seeds", "1"),
    "evaluate": ("--shots", "1"),
    "regmix search": (
        *TINY,
        "--scale",
        "tiny",
        "--proxy-tokens",
        "256",
        "--runs",
        "8",
        "--first",
        "8",
        "--candidates",
        "500",
    ),
}
# Other tests run the likes of these: they need Kafka, several ranks, an encoder, or runs and files that they only name.
ONLY_PARSED = re.compile(
    r"torchrun|crawlmill (serve|submit|status|distill starter|regmix fit)|STORE|--init|--student encoder|topics|405b|dclm/"
)


def commands_of(page):
    lines = re.findall(r"^    ((?:crawlmill|torchrun) .*)", PAGES[page].read_text(), re.M)
    return [(line, shlex.split(line.partition("crawlmill ")[2], comments=True)) for line in lines]


def block_of(page, language):
    return re.search(rf"```{language}\n(.*?)```", PAGES[page].read_text(), re.S)[1]


@pytest.mark.parametrize("page", sorted(PAGES))
def test_its_options_exist_and_its_links_lead_somewhere(page):
    for line, arguments in commands_of(page):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        known = {name for each in command.params for name in each.opts + each.secondary_opts}
        assert {each for each in arguments if each.startswith("--")} <= known, line
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else []
        assert anchor in [
            "",
            *(re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings),
        ], (file, anchor)


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """What the manual takes a user to have: a crawl, a store `out` made of it, and other files."""
    folder, rng = tmp_path_factory.mktemp("desk"), random.Random(0)
    write_crawl(folder / "crawl")
    pages = [
        warc_response(
            f"https://host{n}.example/" if n else "https://example.com/page", text.encode(), "text/plain"
        )
        for n in range(300)
        for text in [f"This is for {rng.choice(['Children', 'Public', 'Experts'])}. {prose(rng)}"]
    ]
    (folder / "crawl/more.warc.gz").write_bytes(b"".join(pages))
    for name, rows in (("more/a.jsonl.zst", documents(1, 9)), ("good/a.jsonl.gz", documents(2, 90))):
        (folder / name).parent.mkdir()
        with pa.output_stream(folder / name) as file:
            file.write("".join(json.dumps(row) + "\n" for row in rows).encode())
    for name in ("fineweb/a", "held-out", "mmlu-train", "hellaswag-train"):
        write_jsonl(folder / f"{name}.jsonl", documents(len(name), 1))
    for task in ("arc_easy", "piqa"):
        write_jsonl(
            folder / f"evals/{task}.jsonl",
            [{"query": f"{n}?", "choices": ["a", "b"], "gold": 0} for n in range(3)],
        )
    (folder / "audience.yaml").write_text(block_of("domains", "yaml"))
    crawlmill.run(folder / "crawl", folder / "out", workers=1)
    return folder


@pytest.fixture
def at_desk(desk, tmp_path, monkeypatch, llm):
    monkeypatch.chdir(shutil.copytree(desk, tmp_path / "desk"))
    monkeypatch.setenv("CRAWLMILL_LLM", llm.url)
    monkeypatch.setattr("crawlmill.cli.main.show_logs", lambda: None)  # it would outlast the test


@pytest.mark.parametrize(
    "page", sorted(p for p in PAGES if any(not ONLY_PARSED.search(c) for c, _ in commands_of(p)))
)
def test_its_commands_run(page, at_desk):
    if page in ("README", "commands", "models"):  # they begin with no store
        shutil.rmtree("out")
    if page in ("mixtures", "recipes"):
        Path("mine.yaml").write_text(block_of(page, "yaml"))
    for name in {"report": ["default"], "training": ["default", "proposed", "natural"]}.get(page, []):
        crawlmill.mix("out", name=name, tokens="5k")
    for line, given in commands_of(page):
        if ONLY_PARSED.search(line):
            continue
        arguments = [match for each in given for match in (glob(each) if "*" in each else [each])]  # noqa: PTH207
        arguments += ADDED.get(given[0]) or ADDED.get(" ".join(given[:2]), ())
        for option, size in (("--tokens", "3k"), ("--documents", "all" if given[0] == "annotate" else "150")):
            if option in given:
                arguments[arguments.index(option) + 1] = size
        done = CliRunner().invoke(app, arguments)
        assert done.exit_code == 0, f"{line}\n{done.output}\n{done.exception!r}"


def test_the_python_example(at_desk, capsys):
    shutil.rmtree("out")
    exec(block_of("commands", "python"))
    assert "out/datasets/health" in capsys.readouterr().out
