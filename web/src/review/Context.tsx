import { useEffect, useMemo, useRef } from "react";
import type { ReviewTask } from "../api/findings";
import { TONES } from "../ui/Badge";
import type { Choice } from "./choices";
import { toPassages } from "./passages";
import { KINDS } from "./terms";

interface Props {
  task: ReviewTask;
  choices: Choice[];
  cursor: number;
  onCursor: (sentence: number) => void;
}

/** The write-up, with the proposals marked and a cursor on one of its sentences. */
export function Context({ task, choices, cursor, onCursor }: Props) {
  const passages = useMemo(() => toPassages(task.narrative, task.sentences), [task]);
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => {
    // Only the box scrolls: the proposals must stay where they are.
    const sentence = box.current?.querySelector<HTMLElement>("[aria-current=true]");
    if (sentence) box.current?.scrollTo(0, sentence.offsetTop - box.current.clientHeight / 3);
  }, [cursor]);
  return (
    <div
      ref={box}
      role="group"
      aria-label="The write-up"
      tabIndex={0}
      className="relative max-h-[45vh] overflow-auto px-1 text-sm leading-relaxed whitespace-pre-wrap"
    >
      {passages.map(({ text, role }, at) => {
        if (role === "heading") {
          return (
            <h3 key={at} className="mt-3 font-semibold first:mt-0">
              {text}
            </h3>
          );
        }
        if (role === "between") return <span key={at}>{text}</span>;
        const about = choices.filter(({ quote }) => quote.includes(text));
        const choice = about.find(({ accepted }) => accepted) ?? about[0];
        const look =
          choice && `${TONES[KINDS[choice.kind].tone]} ${choice.accepted ? "font-semibold" : ""}`;
        return (
          <span
            key={at}
            aria-current={role === cursor}
            onClick={() => onCursor(role)}
            className={`cursor-pointer rounded-sm outline-accent aria-[current=true]:outline-2 ${look ?? "hover:bg-well"}`}
          >
            {text}
          </span>
        );
      })}
    </div>
  );
}
