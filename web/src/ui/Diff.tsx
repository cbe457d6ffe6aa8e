import { diffLines, diffWords, type Change } from "diff";
import { useMemo } from "react";
import { count } from "../lib/format";
import { Scroller } from "./Text";

// Past this many milliseconds the texts are shown as wholly replaced.
const PATIENCE = { timeout: 300 };
const CONTEXT_LINES = 2;

interface Props {
  before: string;
  after: string;
}

type Piece = Pick<Change, "value"> & Partial<Pick<Change, "added" | "removed">>;

const replaced = ({ before, after }: Props): Piece[] => [
  { value: before, removed: true },
  { value: after, added: true },
];

/** Running text with what was removed and added marked in place. */
export function WordDiff({ before, after }: Props) {
  const pieces = useMemo(
    () => diffWords(before, after, PATIENCE) ?? replaced({ before, after }),
    [before, after],
  );
  return (
    <p className="text-sm whitespace-pre-wrap">
      {pieces.map(({ value, added, removed }, index) => {
        const Tag = added ? "ins" : removed ? "del" : "span";
        const look = added ? "bg-good-soft text-good" : removed ? "bg-bad-soft text-bad" : "";
        return (
          <Tag key={index} className={look}>
            {value}
          </Tag>
        );
      })}
    </p>
  );
}

/** A unified diff. Long runs of equal lines are folded to a count. */
export function LineDiff({ label, before, after }: Props & { label: string }) {
  const pieces = useMemo(
    () => diffLines(before, after, PATIENCE) ?? replaced({ before, after }),
    [before, after],
  );
  return (
    <Scroller label={label}>
      {pieces.map(({ value, added, removed }, index) => {
        const lines = value.replace(/\n$/, "").split("\n");
        if (added) return <Lines key={index} lines={lines} tag="ins" />;
        if (removed) return <Lines key={index} lines={lines} tag="del" />;
        const hidden = lines.length - 2 * CONTEXT_LINES;
        if (hidden < 2) return <Lines key={index} lines={lines} />;
        return (
          <div key={index}>
            <Lines lines={lines.slice(0, CONTEXT_LINES)} />
            <div className="py-1 pl-5 font-sans text-muted italic">
              {count(hidden, "identical line")}
            </div>
            <Lines lines={lines.slice(-CONTEXT_LINES)} />
          </div>
        );
      })}
    </Scroller>
  );
}

const LINE_LOOKS = {
  ins: "bg-good-soft before:text-good before:content-['+']",
  del: "bg-bad-soft before:text-bad before:content-['−']",
  div: "",
};

function Lines({ lines, tag: Tag = "div" }: { lines: string[]; tag?: keyof typeof LINE_LOOKS }) {
  return lines.map((line, index) => (
    <Tag
      key={index}
      className={`relative block min-h-lh pl-5 no-underline before:absolute before:left-1 ${LINE_LOOKS[Tag]}`}
    >
      {line}
    </Tag>
  ));
}
