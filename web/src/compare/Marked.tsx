import { diffWords } from "diff";
import { useMemo } from "react";

// Below this share of common text, marking each word would paint the whole answer.
const ALIKE = 0.5;

/** `text`, with the words that `other` lacks marked, provided the two are mostly alike. */
export function Marked({ text, other }: { text: string; other: string }) {
  const pieces = useMemo(() => {
    const own = diffWords(other, text, { ignoreCase: true, timeout: 200 })?.filter(
      (piece) => !piece.removed,
    );
    const shared = own?.reduce((sum, piece) => sum + (piece.added ? 0 : piece.value.length), 0);
    return (shared ?? 0) >= ALIKE * text.length ? own : undefined;
  }, [text, other]);
  if (!pieces) return text;
  return pieces.map(({ value, added }, index) =>
    added ? (
      <mark key={index} className="rounded-sm bg-warn-soft text-ink underline decoration-warn">
        {value}
      </mark>
    ) : (
      value
    ),
  );
}
