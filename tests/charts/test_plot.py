"""`plot`: the report's charts, a sweep's figures, and Table IV."""

import gzip
import io
import itertools
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import DAY, address, events_of, line
from matplotlib.colors import to_rgb
from matplotlib.image import imread

import timeclust
from timeclust.charts import audience, movement, paper_figures, sweep_figures
from timeclust.charts.colours import ACCENT
from timeclust.charts.sweep_figures import ranges_as_text, ranges_of
from timeclust.experiments.scores import Score, as_table, read_scores
from timeclust.export.writers import write_table
from timeclust.reporting.gather import gather
from timeclust.reporting.inputs import Records
from timeclust.reporting.options import TABLE_FORMATS, ReportOptions

# matplotlib only warns when labels leave a chart no room.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")
PAGES = ["/$x^{$", "/<b>%1B[2J", "/" + "日本語" * 60]


def score(algorithm, k, alpha, improvement, **more):
    return Score(algorithm, k, alpha, "1d", improvement, 0.5, 0.5, 0.5, 0.5, 2.0, 1.0, "NASA")._replace(**more)


# By k, and then by seed.
GAINS = {4: (0.10, 0.30), 8: (0.40, 0.20)}
SCORES = [
    score(algorithm, k, alpha, GAINS[k][seed] * share, seed=seed, seed_agreement=k / 10, auto="neither")
    for algorithm, alpha, share in [
        *(("page-tune-time", 0.3, 1), ("page-tune-time", 0.7, 0.1), ("binding", 0.3, 2), ("binding", 0.7, 2))
    ]
    for k, seed in itertools.product(GAINS, (0, 1))
]


def written(scores, table_format):
    write_table(as_table(scores), table_format, file := io.BytesIO())
    return file.getvalue()


def words(path):
    return ["".join(text.itertext()) for text in ElementTree.parse(path).iterfind(".//{*}text")]


@pytest.fixture
def undrawn(monkeypatch):
    """Each drawing function gives its figure, in place of the figure's bytes."""
    for module in (audience, movement, paper_figures, sweep_figures):
        monkeypatch.setattr(module, "as_bytes", lambda figure, image_format: figure)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Three groups read awkward pages, and the first moves to the second's. The log lacks its third day."""
    folder = tmp_path_factory.mktemp("results")
    visits = [(user, day, user % 3 or day // 4) for day in (0, 1, 3, 4, 5) for user in range(45)]
    lines = [
        line(user, page, day * DAY + user, referrer="https://www.google.com/")
        for user, day, topic in visits
        for page in (PAGES[topic], PAGES[topic] + "/more")
    ]
    summary = timeclust.summarize(events_of(lines), goal="found=/<b>*")
    timeclust.save(timeclust.metacluster(timeclust.cluster(summary, window_k=3)), folder / "metaclusters.npz")
    (folder / "names.txt").write_text("1 $a^{$ <i>\nstate A _$b$\nmetacluster 1 $c$\n")
    (folder / "timeclust.toml").write_text('names = "names.txt"\n')
    return folder


@pytest.fixture(scope="module")
def findings(folder):
    return gather(Records.of([timeclust.load(folder / "metaclusters.npz")]), ReportOptions())


@pytest.mark.parametrize(
    ("figure", "expected"),
    [
        *((figure, "1. $a^{$ <i>") for figure in ("clusters", "times", "goals", "over-time")),
        *((figure, "A. _$b$") for figure in ("states", "flows")),
        ("pages", PAGES[0]),
        ("sources", "search engines"),
        ("movement", "15 users"),
        ("paths", "M1. $c$"),
        ("user", "One user, with 10 views"),
        ("funnel", "450"),
        ("k", "k = 3 is used"),
    ],
)
@pytest.mark.slow
def test_a_chart_shows_text_as_text_and_names_no_user(cli, folder, figure, expected):
    cli("plot", figure, folder, "-o", "a.svg")
    assert expected in words("a.svg")
    assert "198.18." not in "".join(words("a.svg"))


@pytest.mark.slow
def test_sequences_keep_their_own_names(cli):
    rows = [f"u{n},{'_$x$' if n % 2 else 'school'},school,{'work' if n % 3 else ''}\n" for n in range(12)]
    Path("s.csv").write_text("id,Jul,Aug,Sep\n" + "".join(rows))
    cli("metacluster", "s.csv", "-k", 2, "-o", "m.npz")
    for figure in ("states", "paths", "user"):
        cli("plot", figure, "m.npz", "-o", "a.svg")
        assert {"_$x$", "school", "work", "Jul", "Sep"} <= set(words("a.svg"))
    assert "only these charts" in cli("plot", "times", "m.npz", "-o", "a.svg", code=1).stderr


@pytest.mark.slow
def test_formats_and_a_named_user(cli, folder):
    cli("plot", "user", folder, "--user", address(3), "-o", "a.pdf")
    assert Path("a.pdf").read_bytes().startswith(b"%PDF")
    assert not Path("a.pdf").stat().st_mode & 0o007
    picture = cli("plot", "movement", stdin=(folder / "metaclusters.npz").read_bytes()).stdout_bytes
    pixels = imread(io.BytesIO(picture), "png")[..., :3]
    assert np.isclose(pixels, to_rgb(ACCENT), atol=0.01).all(axis=2).mean() > 0.02
    for name in ("a.jpg", "a.png.gz", "a"):
        assert ".png, .svg or .pdf" in cli("plot", "clusters", folder, "-o", name, code=2).stderr


@pytest.mark.parametrize(
    ("figure", "file", "cause"),
    [
        ("clusters", "summary", "needs clusters"),
        ("flows", "summary", "needs states"),
        ("paths", "clusters", "needs metaclusters"),
        ("goals", "clusters", "--goal"),
        ("sources", "events", "needs visits"),
        ("table", "clusters", "not a table that `timeclust sweep` wrote"),
    ],
)
def test_a_chart_says_what_it_lacks(cli, sample, figure, file, cause):
    assert cause in cli("plot", figure, sample / f"{file}.npz", "-o", "a.png", code=1).stderr
    assert not Path("a.png").exists()


@pytest.mark.usefixtures("undrawn")
def test_charts_hold_the_findings(findings):
    stack = movement.draw_states(findings, "svg").axes[0].patches
    for shape, state in zip(stack, findings.states, strict=False):
        tops, _, bases = shape.get_data()
        assert (tops - bases)[::2].tolist() == [*state.by_window[:2], 0, *state.by_window[2:]]
    matrix = movement.draw_flows(findings, "svg").axes[0].images[0].get_array()
    assert {(flow.source, flow.target): 100 * flow.share for flow in findings.flows} == {
        (y + 1, x + 1): share for (y, x), share in np.ndenumerate(matrix) if share
    }
    shares = audience.draw_times(findings, "svg").axes[0].images[0].get_array()
    assert shares.round(6).tolist() == [[100, 0, 0, 0]] * 4


@pytest.mark.usefixtures("undrawn")
def test_the_panels_of_a_move_share_a_colour_scale(folder):
    clusters = timeclust.load(folder / "metaclusters.npz").clusters
    images = [image for axis in paper_figures.draw_move(clusters, address(0), "svg").axes for image in axis.images]
    assert len(images) == 3
    assert all(image.norm is images[0].norm for image in images)


@pytest.mark.usefixtures("undrawn")
def test_a_sweep_shows_the_mean_and_range_of_its_seeds_on_one_scale():
    tuning, binding, agreement, _ = sweep_figures.draw_sweep(SCORES, "svg").axes
    assert [list(each.get_ydata()) for each in binding.lines] == [pytest.approx([40, 60])]
    assert np.array(binding.collections[1].get_segments())[..., 1] == pytest.approx(np.array([[20, 60], [40, 80]]))
    assert list(agreement.lines[0].get_ydata()) == [0.4, 0.8]
    assert tuning.get_ylim() == binding.get_ylim()
    assert (tuning.get_title(), tuning.get_ylabel()) == ("PageTuneTime", "improvement of E (%)")


@pytest.mark.usefixtures("undrawn")
@pytest.mark.parametrize(
    ("changes", "title", "ticks", "n_lines"),
    [
        ([{"k": 8}, {"k": 4}], "number of clusters k", ["4", "8"], 1),
        ([{"alpha": 0.7}, {"alpha": 0.3}], "value of α", ["0.3", "0.7"], 1),
        ([{"frame": "parts:1", "alpha": 0.2}, {"frame": "parts:30"}], "number of timeframes", ["1", "30"], 1),
        ([{"data": "a", "sigma": 1.5}, {"data": "b", "sigma": 1.0}], "standard deviation σ", ["1", "1.5"], 1),
        ([{"data": "a", "k": 4}, {"data": "b", "k": 6}], "number of clusters k", ["4", "6"], 1),
        ([{"data": data, "frame": frame} for data in "ab" for frame in ("1d", "1w")], "dataset", ["a", "b"], 2),
        ([{"k": 3 + seed, "seed": seed, "auto": "k"} for seed in (0, 1)], "number of clusters k", ["auto"], 1),
    ],
)
def test_a_sweep_runs_along_what_was_varied(changes, title, ticks, n_lines):
    (axis,) = sweep_figures.draw_sweep(
        [score("balanced", 4, 0.5, 0.1)._replace(**each) for each in changes], "svg"
    ).axes
    assert (axis.get_xlabel(), [tick.get_text() for tick in axis.get_xticklabels()]) == (title, ticks)
    assert sum(len(each.get_xdata()) == len(ticks) for each in axis.lines) == n_lines


def test_table_iv_has_the_range_over_k_and_its_spread_over_seeds(cli):
    assert ranges_of(SCORES).blocks == {
        "PageTuneTime (E)": [
            ["0.3", "15% – 35%", "10% – 20%", "30% – 40%", "0.60"],
            ["0.7", "1.5% – 4%", "1% – 2%", "3% – 4%", "0.60"],
        ],
        "Binding (Ept)": [["", "30% – 70%", "20% – 40%", "60% – 80%", "0.60"]],
    }
    one_seed = [each._replace(data=data) for each in SCORES[::2] for data in ("CSD 1", "a|*b")]
    text = re.sub(" +", " ", ranges_as_text(one_seed, "md").decode())
    assert "| Value of α | CSD 1 | a\\|\\*b |\n" in text
    assert "| PageTuneTime (E) | 0.3 | 10% – 40% | 10% – 40% |\n" in text
    cli("plot", "table", "-o", "a.svg", stdin=written(SCORES, "tsv"))
    assert {"Binding (Ept)", "NASA", "30% – 70%", "60% – 80%"} <= set(words("a.svg"))


@pytest.mark.parametrize("table_format", TABLE_FORMATS)
def test_scores_read_back_from_every_format(table_format, tmp_path, monkeypatch):
    scores = [each._replace(improvement=round(each.improvement, 3), data="-a,b") for each in SCORES]
    if table_format in ("tsv", "csv"):
        monkeypatch.setitem(sys.modules, "duckdb", None)
    (path := tmp_path / f"s.{table_format}").write_bytes(written(scores, table_format))
    assert read_scores(str(path)) == scores
    if table_format != "parquet":
        (path := tmp_path / f"s.{table_format}.gz").write_bytes(gzip.compress(written(scores, table_format)))
        assert read_scores(str(path)) == scores


def test_scores_as_a_spreadsheet_saves_them(cli):
    Path("clean.csv").write_bytes(clean := written(SCORES, "csv"))
    Path("saved.csv").write_bytes(b"\xef\xbb\xbf" + clean.replace(b",", b";").replace(b"\n", b";\r\n") + b";;\r\n")
    assert read_scores("saved.csv") == read_scores("clean.csv")
    for content, cause in [
        (clean.replace(b",", b";").replace(b".", b","), "row 2: alpha must be a number such as 0.5; got '0,3'"),
        (clean.decode().encode("utf-16"), "UTF-8"),
        (clean.split(b"\n")[0], "has no scores"),
        (b"", "no column algorithm"),
    ]:
        assert cause in cli("plot", "sweep", "-o", "a.png", stdin=content, code=1).stderr
