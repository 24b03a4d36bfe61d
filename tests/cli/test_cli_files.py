import csv
import io
import json

import pytest


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8"):
        path = tmp_path / "items.csv"
        path.write_text(text, encoding=encoding)
        return path

    return write


@pytest.mark.parametrize(("mode", "added"), [("rollback", []), ("stop", ["A"]), ("skip", ["A", "C"])])
def test_import_reports_refusals_and_fails(cli, queue, file, mode, added):
    result = cli.run("import", "invoices", file("Reference,Priority\nA,1\nB,urgent\nC,3\n"), "--on-error", mode)
    assert result.status == 1
    assert f"Added {len(added)} item" in result.out
    assert "Line 3" in result.out
    assert [item.reference for item in queue.items()] == added


def test_import_names_the_options_that_it_needs(cli, queue, file):
    path = file("番号,Deadline,名前\n007,3/4/2027,山田\n", "cp932")
    assert "--encoding" in cli.error("import", "invoices", path)
    arguments = ["import", "invoices", path, "--encoding", "shift_jis", "--column", "番号=reference"]
    assert "--date-order" in cli.error(*arguments)
    arguments += ["--date-order", "dmy"]
    assert "2027-04-03" in cli(*arguments, "--dry-run")
    assert not list(queue.items())
    assert cli.json(*arguments)["added"] == 1
    assert "--again" in cli.error(*arguments)
    assert "Skipped 1 row" in cli(*arguments, "--again", "--skip-duplicates")
    assert [(item.reference, item.data) for item in queue.items()] == [("007", {"名前": "山田"})]


def test_export_to_a_file_or_a_pipe(cli, failed, tmp_path):
    path = tmp_path / "out.csv"
    assert "Exported 1 item" in cli("export", "invoices", path, "--reason", "Timeout")
    [row] = csv.DictReader(io.StringIO(path.read_text("utf-8-sig")))
    assert (row["Reference"], json.loads(row["Specific Data"])) == ("F-2", {"n": 2})
    assert cli("export", "invoices", "-", "--reason", "Timeout").encode() == path.read_bytes()


def test_a_calendars_life(cli, db, queue, file):
    out = cli(
        "calendar",
        "create",
        "office",
        "--timezone",
        "Asia/Tokyo",
        "--weekly-days-off",
        "sat,sun",
        "--working-dates",
        "3/6/2027",
    )
    assert "6 March 2027" in out
    assert "2 non-working days" in cli("calendar", "import", "office", file("ExcludedDate\n2027-03-04\n2027-03-05\n"))
    cli("calendar", "import", "office", file("Date,Name\n2027-03-08,Audit\n"), "--merge")
    calendar = cli.json("calendar", "show", "office")
    assert (calendar["timezone"], [*calendar["non_working_dates"]]) == (
        "Asia/Tokyo",
        ["2027-03-04", "2027-03-05", "2027-03-08"],
    )
    assert "Saturday" in cli("calendar", "show", "office")
    assert cli.error("calendar", "import", "office", file("Date\n2027-03-04\n2027-13-45\n"))
    cli("calendar", "update", "office", "--weekly-days-off", "none", "--working-hours", "09:00-17:00")
    assert (len(db.calendar("office").dates), db.calendar("office").weekly_days_off) == (3, ())

    cli("sla", "invoices", "--sla", "2h", "--sla-calendar", "office")
    assert [(row["name"], row["used_by"]) for row in cli.json("calendar", "list")] == [("office", ["invoices"])]
    assert "in use" in cli.error("calendar", "delete", "office")
    cli("sla", "invoices", "--sla-calendar", "none")
    cli("calendar", "delete", "office")
    assert "no calendars" in cli("calendar", "list")
