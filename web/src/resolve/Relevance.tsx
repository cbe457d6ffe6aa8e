import type { Precedent } from "../api/types";
import { gradeOf, isMatch, isPossible } from "../diagnosis/terms";
import { day } from "../lib/format";
import { Choice } from "../ui/Choice";
import { Section } from "../ui/Page";
import { Facts, Fold } from "../ui/Text";

type Marks = Record<string, boolean>;

interface Props {
  precedents: Precedent[];
  marks: Marks;
  onChange: (marks: Marks) => void;
}

const OPTIONS = [
  { value: true, label: "Relevant", tone: "good" as const },
  { value: false, label: "Not relevant", tone: "bad" as const },
  { value: undefined, label: "Unsure", tone: "neutral" as const },
];

export function Relevance({ precedents, marks, onChange }: Props) {
  if (!precedents.length) return null;
  const row = (precedent: Precedent) => {
    const { id, title, occurred_at } = precedent;
    return (
      <div key={id} className="flex flex-wrap items-center justify-between gap-2 text-sm">
        <div className="min-w-0 flex-1 basis-64">
          <p className="font-medium">{title}</p>
          <p className="text-xs text-muted">
            <Facts items={[gradeOf(precedent).label, id, day(occurred_at)]} />
          </p>
        </div>
        <Choice
          label={`Relevance of ${id}`}
          options={OPTIONS}
          value={marks[id]}
          onChange={(mark) => {
            const others = Object.entries(marks).filter(([other]) => other !== id);
            onChange(Object.fromEntries(mark === undefined ? others : [...others, [id, mark]]));
          }}
        />
      </div>
    );
  };
  const weak = precedents.filter((one) => !isMatch(one) && !isPossible(one));
  return (
    <Section title="Were the precedents relevant?" aside="Your word counts next time">
      {precedents.filter((one) => !weak.includes(one)).map(row)}
      {weak.length > 0 && <Fold summary="Weak matches">{weak.map(row)}</Fold>}
    </Section>
  );
}
