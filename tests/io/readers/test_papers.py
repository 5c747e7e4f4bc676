"""PDF and Word files yield a paper's title and body, without front matter, back matter or running headers."""

import textwrap
from concurrent.futures import ThreadPoolExecutor

import docx
import pytest
from reportlab.pdfgen.canvas import Canvas

from corrkg_jax import InputError, read_documents
from corrkg_jax.io.readers import pdf

TITLE = "Blade fatigue in tidal turbines"
ABSTRACT = "We measure how the blades of tidal turbines wear in fast currents, and predict their life from flow data."
PROSE = "The loads on a blade rise and fall with each wave that passes, so cracks grow at its root over the years. " * 8
BYLINE = ["First Author and Second Author", "Department of Engineering, University of the Coast", "first@example.org"]
REFERENCES = [f"[{number}] A. Writer, Older work on propellers, 19{number}0." for number in (1, 2, 3)]
EXCLUDED_WORDS = ("Journal", "Author", "University", "example.org", "propellers", "Received", "417", "418")


def write_pdf(path, has_headings=True, **canvas_options):
    """Write two pages of two columns, with a journal name in a larger font than the title."""
    canvas = Canvas(str(path), (612, 792), **canvas_options)

    def draw_lines(left, top, font_size, lines):
        canvas.setFont("Times-Roman", font_size)
        for index, line in enumerate(lines):
            canvas.drawString(left, top - 1.2 * font_size * index, line)

    prose_lines = textwrap.wrap(PROSE, 55)
    draw_lines(60, 750, 20, ["Journal of Marine Power"])
    draw_lines(60, 700, 16, ["Blade fatigue in", "tidal turbines"])
    draw_lines(60, 650, 11, BYLINE)
    draw_lines(60, 590, 10, ["Abstract"] * has_headings + textwrap.wrap(ABSTRACT, 55))
    draw_lines(60, 520, 10, [*prose_lines, "and the column ends with a word, cavi-"])
    draw_lines(60, 90, 8, ["Received 1 May 2020", "The University of the Coast paid"])
    draw_lines(320, 590, 10, ["tation, that goes on in the next one.", *prose_lines])
    draw_lines(300, 40, 9, ["417"])
    canvas.showPage()
    draw_lines(60, 750, 9, ["Journal of Marine Power, vol. 3"])
    draw_lines(60, 700, 10, [*prose_lines, "So the root decides it."])
    draw_lines(320, 700, 9, ["References"] * has_headings + REFERENCES)
    draw_lines(300, 40, 9, ["418"])
    canvas.save()
    return path


def write_word_document(path, title_style):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Journal of Marine Power"
    document.add_paragraph(TITLE, title_style)
    for text in (*BYLINE, "Abstract", ABSTRACT, PROSE):
        document.add_paragraph(text)
    table_paragraph = document.add_table(1, 1).cell(0, 0).paragraphs[0]
    table_paragraph.add_run("Cycles: 10")
    table_paragraph.add_run("6").font.superscript = True
    for text in ("References", "Writer, A. (1910). Older work on propellers."):
        document.add_paragraph(text)
    document.save(path)


@pytest.mark.parametrize("has_headings", [True, False])
def test_pdf_yields_title_and_body(tmp_path, has_headings):
    (paper,) = read_documents(write_pdf(tmp_path / "a.pdf", has_headings))
    body = " ".join(paper.abstract.split())
    assert (paper.id, paper.title) == ("a.pdf", TITLE)
    assert body.startswith(ABSTRACT)
    assert body.endswith("So the root decides it.")
    assert body.count("cracks grow") == 24
    assert [word for word in EXCLUDED_WORDS if word in body] == []


@pytest.mark.parametrize("title_style", ["Title", None])
def test_word_file_yields_title_and_body_in_mixed_directory(run_cli, tmp_path, title_style):
    write_pdf(tmp_path / "a.pdf")
    write_word_document(tmp_path / "b.docx", title_style)
    (tmp_path / "~$b.docx").write_text("Word's lock file")
    _, paper = read_documents(tmp_path)
    assert paper.title == TITLE
    assert paper.abstract == f"{ABSTRACT}\n\n{PROSE.strip()}\n\nCycles: 10<sup>6</sup>"
    exit_status, stdout, stderr = run_cli("extract", tmp_path, "--top=12")
    assert exit_status == 0
    assert stdout.count('"tidal turbines"') == 2
    assert "as PDF (1), Word (1)" in stderr


def test_unreadable_papers_raise_errors_with_file_name_and_cause(tmp_path, monkeypatch):
    canvas = Canvas(str(tmp_path / "scan.pdf"))
    canvas.rect(9, 9, 99, 99)
    canvas.save()
    write_pdf(tmp_path / "encrypted.pdf", encrypt="password")
    (tmp_path / "truncated.pdf").write_bytes(write_pdf(tmp_path / "long.pdf").read_bytes()[:300])
    (tmp_path / "corrupt.docx").write_text("junk")
    (tmp_path / "encrypted.docx").write_bytes(b"\xd0\xcf\x11\xe0")
    docx.Document().save(tmp_path / "empty.docx")
    monkeypatch.setattr(pdf, "MAX_PAGES", 1)
    cause_by_file_name = {
        "scan.pdf": "OCR",
        "encrypted.pdf": "encrypted",
        "truncated.pdf": "damaged",
        "long.pdf": "more than 1 pages",
        "corrupt.docx": "damaged",
        "encrypted.docx": "encrypted",
        "empty.docx": "no text",
    }
    for file_name, cause in cause_by_file_name.items():
        with pytest.raises(InputError, match=f"{file_name} .*{cause}"):
            next(read_documents(tmp_path / file_name))


def write_typeset_pdf(path):
    """Write a page with a drop cap, a citation mark, an exponent, a subscript and an accent as a separate glyph."""
    canvas = Canvas(str(path), (612, 792))

    def draw_runs(left, baseline, *runs):
        for text, font_size, rise in runs:
            canvas.setFont("Times-Roman", font_size)
            canvas.drawString(left, baseline + rise, text)
            left += canvas.stringWidth(text) if text != "\u00a8" else 0

    draw_runs(60, 700, (TITLE, 18, 0))
    draw_runs(60, 650, ("S", 30, -12), ("alt water corrodes the blades", 10, 0), ("4,5", 6, 4), (", and so", 10, 0))
    draw_runs(60, 626, ("does AgNO", 10, 0), ("3", 6, -2), (" after 10", 10, 0), ("6", 6, 4), (" cycles, as", 10, 0))
    draw_runs(60, 614, ("the W", 10, 0), ("\u00a8", 10, 0), ("ohler curve of this steel shows.", 10, 0))
    canvas.save()
    return path


def test_glyph_size_and_position_repair_the_text(tmp_path):
    (paper,) = read_documents(write_typeset_pdf(tmp_path / "a.pdf"))
    assert " ".join(paper.abstract.split()) == (
        "Salt water corrodes the blades, and so does AgNO3 after 10^6 cycles, as the Wöhler curve of this steel shows."
    )


def test_threads_read_what_one_thread_reads(tmp_path):
    path = write_pdf(tmp_path / "a.pdf")
    with ThreadPoolExecutor(8) as executor:
        papers = set(executor.map(lambda _: next(read_documents(path)), range(16)))
    assert papers == set(read_documents(path))
