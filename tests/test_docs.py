import re

import typer

from service.cli import app
from service.settings import Settings
from tests.support import ROOT


def test_every_setting_is_documented():
    documented = set(re.findall(r"`HAMW_(\w+)`", (ROOT / "docs/settings.md").read_text()))
    assert documented == {name.upper() for name in Settings.model_fields}


def test_every_command_is_documented():
    text = (ROOT / "docs/commands.md").read_text()
    commands = typer.main.get_command(app).commands
    assert [name for name in commands if not re.search(rf"`(hamw )?{name}\b", text)] == []


def test_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (path or page.name)
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in headings]
                assert anchor in slugs, (page.name, path, anchor)
