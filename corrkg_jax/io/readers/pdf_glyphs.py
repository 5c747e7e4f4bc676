"""Uses the size and position of a PDF page's glyphs to repair superscripts, loose accents and drop caps."""

from collections.abc import Iterator
from ctypes import c_double
from itertools import pairwise
from typing import Any, NamedTuple

from corrkg_jax.text.english.lexicon import is_english_word
from corrkg_jax.text.normalization.damage import COMBINING_MARK_BY_ACCENT, compose_accent
from corrkg_jax.text.normalization.scripts import convert_subscript, convert_superscript

_MAX_SCRIPT_SIZE_RATIO = 0.85
_MIN_DROP_CAP_SIZE_RATIO = 1.8
# These distances are multiples of the base glyph's font size.
_MIN_SCRIPT_SHIFT = 0.08
_MAX_SCRIPT_SHIFT = 0.7
_MAX_HORIZONTAL_ADVANCE = 2
_MIN_WORD_GAP = 0.15
_LEFT_CONTEXT_LENGTH = 4
_ONE_LETTER_WORDS = "AI"


class Glyph(NamedTuple):
    """A character other than whitespace. `x` and `y` are its origin, on its baseline."""

    offset: int
    font_size: float
    x: float
    y: float


class PageGlyphs:
    """A page's text, as one string for each of PDFium's characters, so that offsets stay valid while it is edited."""

    def __init__(self, text_page: Any) -> None:
        from pypdfium2 import raw as pdfium

        self._text_page = text_page
        handle = text_page.raw
        self.characters = [chr(pdfium.FPDFText_GetUnicode(handle, offset)) for offset in range(text_page.count_chars())]
        matrix, x, y = pdfium.FS_MATRIX(), c_double(), c_double()
        self.glyph_by_offset: dict[int, Glyph] = {}
        for offset, character in enumerate(self.characters):
            if not character.isspace():
                pdfium.FPDFText_GetMatrix(handle, offset, matrix)
                pdfium.FPDFText_GetCharOrigin(handle, offset, x, y)
                font_size = pdfium.FPDFText_GetFontSize(handle, offset) * abs(matrix.d)
                self.glyph_by_offset[offset] = Glyph(offset, font_size, x.value, y.value)
        self._attach_accents()
        self._join_drop_caps()
        self._convert_scripts()

    def _attach_accents(self) -> None:
        """Combine each spacing accent with the adjacent letter that it is printed over."""
        for first, second in pairwise(list(self.glyph_by_offset.values())):
            for accent, letter in ((first, second), (second, first)):
                accent_text = self.characters[accent.offset]
                if accent_text not in COMBINING_MARK_BY_ACCENT or not self._is_centered_over(accent, letter):
                    continue
                if composed := compose_accent(self.characters[letter.offset], accent_text):
                    self._remove_gap(first, second)
                    self.characters[accent.offset], self.characters[letter.offset] = "", composed
                    del self.glyph_by_offset[accent.offset]

    def _is_centered_over(self, accent: Glyph, letter: Glyph) -> bool:
        accent_left, _, accent_right, _ = self._text_page.get_charbox(accent.offset)
        letter_left, _, letter_right, _ = self._text_page.get_charbox(letter.offset)
        is_on_same_line = abs(accent.y - letter.y) < letter.font_size
        return is_on_same_line and letter_left <= (accent_left + accent_right) / 2 <= letter_right

    def _join_drop_caps(self) -> None:
        """Join a large initial to the line on its right, and exclude it from that line's measurements."""
        for initial, following in pairwise(list(self.glyph_by_offset.values())):
            if initial.font_size < _MIN_DROP_CAP_SIZE_RATIO * following.font_size:
                continue
            letter = self.characters[initial.offset]
            starts_line = initial.offset == 0 or self.characters[initial.offset - 1] == "\n"
            is_beside = 0 < following.x - initial.x < _MAX_HORIZONTAL_ADVANCE * initial.font_size
            if letter.isupper() and starts_line and is_beside and 0 <= following.y - initial.y < initial.font_size:
                self._remove_gap(initial, following)
                next_word = "".join(self.characters[following.offset : following.offset + 30]).split()[0].strip(",.")
                if letter in _ONE_LETTER_WORDS and len(next_word) > 2 and is_english_word(next_word):
                    self.characters[initial.offset] += " "
                del self.glyph_by_offset[initial.offset]

    def _convert_scripts(self) -> None:
        """Convert raised and lowered runs as markup's are, and remove the line breaks that PDFium infers at them."""
        for base, run, following in self._find_script_runs():
            start, end = run[0].offset, run[-1].offset + 1
            self._remove_gap(base, run[0], keeps_spaces=True)
            left_context = "".join(self.characters[max(start - 2 * _LEFT_CONTEXT_LENGTH, 0) : start])
            convert_script = convert_superscript if run[0].y > base.y else convert_subscript
            script = "".join("".join(self.characters[start:end]).split())
            self.characters[start:end] = [convert_script(left_context, script), *[""] * (end - start - 1)]
            if following and abs(following.y - base.y) < _MAX_SCRIPT_SHIFT * base.font_size and following.x > base.x:
                self._remove_gap(run[-1], following, keeps_spaces=True)

    def _find_script_runs(self) -> Iterator[tuple[Glyph, list[Glyph], Glyph | None]]:
        """Yield each run of script glyphs on one baseline, with its base glyph and the glyph after it."""
        base = None
        run: list[Glyph] = []
        for glyph in self.glyph_by_offset.values():
            is_script = base is not None and _is_script(glyph, base, run[-1] if run else base)
            if base and run and not (is_script and abs(glyph.y - run[0].y) < _MIN_SCRIPT_SHIFT * base.font_size):
                yield base, run, glyph
                run = []
            if is_script:
                run.append(glyph)
            else:
                base = glyph
        if base and run:
            yield base, run, None

    def _remove_gap(self, left: Glyph, right: Glyph, keeps_spaces: bool = False) -> None:
        """Remove the whitespace between two glyphs. With `keeps_spaces`, a visible gap remains one space."""
        offsets = [offset for offset in range(left.offset + 1, right.offset) if self.characters[offset].isspace()]
        has_space = keeps_spaces and bool(offsets) and self._has_visible_gap(left, right)
        for offset in offsets:
            self.characters[offset] = " " if has_space and offset == offsets[0] else ""

    def _has_visible_gap(self, left: Glyph, right: Glyph) -> bool:
        _, _, left_end, _ = self._text_page.get_charbox(left.offset, loose=True)
        return right.x - left_end > _MIN_WORD_GAP * max(left.font_size, right.font_size)


def _is_script(glyph: Glyph, base: Glyph, previous: Glyph) -> bool:
    return (
        glyph.font_size < _MAX_SCRIPT_SIZE_RATIO * base.font_size
        and _MIN_SCRIPT_SHIFT < abs(glyph.y - base.y) / base.font_size < _MAX_SCRIPT_SHIFT
        and base.x < glyph.x < previous.x + _MAX_HORIZONTAL_ADVANCE * base.font_size
    )
