"""Finding a word in a list of letters in linear time (Knuth, Morris and Pratt 1977).

Python searches only strings, and a letter may be several code points.
"""

from collections.abc import Iterator


def occurrences(word: list[str], text: list[str], start: int) -> Iterator[int]:
    """Each index from `start` on at which `word` begins in `text`, in order. Occurrences may overlap."""
    borders = _borders(word)
    matched = 0
    for index in range(start, len(text)):
        letter = text[index]
        while matched and word[matched] != letter:
            matched = borders[matched - 1]
        if word[matched] == letter:
            matched += 1
        if matched == len(word):
            yield index + 1 - matched
            matched = borders[-1]


def _borders(word: list[str]) -> list[int]:
    """For each prefix of the word, the length of the longest shorter prefix that is also its suffix."""
    borders = [0]
    matched = 0
    for letter in word[1:]:
        while matched and word[matched] != letter:
            matched = borders[matched - 1]
        if word[matched] == letter:
            matched += 1
        borders.append(matched)
    return borders
