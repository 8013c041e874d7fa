"""Whether a text encoder can read a text, judged by its vocabulary."""

import re
from typing import Any

WORD = re.compile(r"[^\W\d_]+")
ENGLISH = "they would never have thought about anything except their children"
FOREIGN = "vielleicht können toujours beaucoup también después perché questo очень может"
MOST_UNKNOWN = 0.2  # of the letters
LEAST_WHOLE, FEWEST_LETTERS = 0.5, 30


def reads(tokenizer: Any, text: str, language: str) -> bool:
    """`language` is empty for a given transcript."""
    words = WORD.findall(text)[:200]
    letters = "".join(words)
    spans = tokenizer(" ".join(words), add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    pairs = zip(spans["input_ids"], spans["offset_mapping"], strict=True)
    if sum(end - start for token, (start, end) in pairs if token == tokenizer.unk_token_id) > MOST_UNKNOWN * len(
        letters
    ):
        return False
    if (
        not _whole(tokenizer, FOREIGN.split()) < 0.2 < 0.9 < _whole(tokenizer, ENGLISH.split())
    ):  # it is not English alone
        return True
    if language:
        return language == "en"
    latin = sum(letter.isascii() for letter in letters) >= len(letters) / 2
    return latin and (len(letters) < FEWEST_LETTERS or _whole(tokenizer, words) >= LEAST_WHOLE)


def _whole(tokenizer: Any, words: list[str]) -> float:
    """The share of the letters that are in words with a token of their own."""
    return sum(len(word) for word in words if len(tokenizer.tokenize(f" {word.lower()}")) == 1) / sum(map(len, words))
