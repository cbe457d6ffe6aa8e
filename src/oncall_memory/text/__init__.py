"""Decoding, tables, words, log digests and failure signatures."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.text.decoding import NotTextError, decode, decode_with_name
    from oncall_memory.text.digest import REMEMBERED_LOG_TOKENS, digest_logs
    from oncall_memory.text.index import WordIndex
    from oncall_memory.text.salience import error_lines
    from oncall_memory.text.signature import Signature, extract_signature, split_denials
    from oncall_memory.text.stemming import (
        SENTENCE_BREAK,
        character_grams,
        sentences,
        terms,
        word_terms,
        words,
    )
    from oncall_memory.text.tabular import (
        DamagedWorkbookError,
        Row,
        Table,
        is_workbook,
        read_csv,
        read_workbook,
    )
    from oncall_memory.text.tokens import estimate_tokens, shorten
    from oncall_memory.text.traces import split_frames
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "REMEMBERED_LOG_TOKENS",
    "SENTENCE_BREAK",
    "DamagedWorkbookError",
    "NotTextError",
    "Row",
    "Signature",
    "Table",
    "WordIndex",
    "character_grams",
    "decode",
    "decode_with_name",
    "digest_logs",
    "error_lines",
    "estimate_tokens",
    "extract_signature",
    "is_workbook",
    "read_csv",
    "read_workbook",
    "sentences",
    "shorten",
    "split_denials",
    "split_frames",
    "terms",
    "word_terms",
    "words",
]
