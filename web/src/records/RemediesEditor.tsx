import { Plus, Trash2 } from "lucide-react";
import { useState } from "react";
import type { Outcome, Remedy } from "../api/types";
import { Button } from "../ui/Button";
import { Choice } from "../ui/Choice";
import { TextArea, TextField } from "../ui/Field";
import { newRemedy } from "./record";
import { OUTCOMES } from "./terms";

const OPTIONS = Object.entries(OUTCOMES).map(([value, term]) => ({
  value: value as Outcome,
  ...term,
}));

interface Props {
  remedies: Remedy[];
  onChange: (remedies: Remedy[]) => void;
}

export function RemediesEditor({ remedies, onChange }: Props) {
  const [added, setAdded] = useState<number>();
  return (
    <>
      {remedies.map((remedy, index) => {
        const change = (patch: Partial<Remedy>) =>
          onChange(remedies.with(index, { ...remedy, ...patch }));
        return (
          <div
            key={index}
            role="group"
            aria-label={`Remedy ${index + 1}`}
            className="space-y-2.5 rounded-lg border p-3"
          >
            <TextArea
              label="Action"
              rows={2}
              autoFocus={index === added}
              // A note with no action would be dropped without a word.
              required={Boolean(remedy.note)}
              value={remedy.action}
              onChange={(action) => change({ action })}
            />
            <Choice
              label="Outcome"
              options={OPTIONS}
              value={remedy.outcome}
              onChange={(outcome) => change({ outcome })}
            />
            <div className="flex items-end gap-2">
              <TextField
                label="Note"
                className="flex-1"
                value={remedy.note ?? ""}
                onChange={(note) => change({ note: note || null })}
              />
              <Button
                look="quiet"
                icon={Trash2}
                aria-label={`Remove remedy ${index + 1}`}
                onClick={() => onChange(remedies.toSpliced(index, 1))}
              />
            </div>
          </div>
        );
      })}
      <Button
        icon={Plus}
        onClick={() => {
          setAdded(remedies.length);
          onChange([...remedies, newRemedy()]);
        }}
      >
        Add a remedy
      </Button>
    </>
  );
}
