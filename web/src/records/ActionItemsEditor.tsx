import { Plus, Trash2 } from "lucide-react";
import { useState } from "react";
import { Button } from "../ui/Button";
import { Select, TextArea, TextField } from "../ui/Field";
import type { ActionItem } from "./record";
import { ACTION_STATUSES } from "./terms";

interface Props {
  items: ActionItem[];
  onChange: (items: ActionItem[]) => void;
}

export function ActionItemsEditor({ items, onChange }: Props) {
  const [added, setAdded] = useState<number>();
  return (
    <>
      {items.map((item, index) => {
        const change = (patch: Partial<ActionItem>) =>
          onChange(items.with(index, { ...item, ...patch }));
        return (
          <div
            key={index}
            role="group"
            aria-label={`Action item ${index + 1}`}
            className="space-y-2.5 rounded-lg border p-3"
          >
            <TextArea
              label="To do"
              rows={2}
              autoFocus={index === added}
              // An owner or a link with no text would be dropped without a word.
              required={Boolean(item.owner || item.url)}
              value={item.text}
              onChange={(text) => change({ text })}
            />
            <div className="grid grid-cols-2 gap-2">
              <Select
                label="Status"
                options={ACTION_STATUSES}
                value={item.status}
                onChange={(status) => change({ status: status as ActionItem["status"] })}
              />
              <TextField
                label="Owner"
                value={item.owner ?? ""}
                onChange={(owner) => change({ owner: owner || null })}
              />
            </div>
            <div className="flex items-end gap-2">
              <TextField
                label="Link"
                inputMode="url"
                className="flex-1"
                value={item.url ?? ""}
                onChange={(url) => change({ url: url || null })}
              />
              <Button
                look="quiet"
                icon={Trash2}
                aria-label={`Remove action item ${index + 1}`}
                onClick={() => onChange(items.toSpliced(index, 1))}
              />
            </div>
          </div>
        );
      })}
      <Button
        icon={Plus}
        onClick={() => {
          setAdded(items.length);
          onChange([...items, { text: "", status: "open", owner: null, url: null }]);
        }}
      >
        Add an action item
      </Button>
    </>
  );
}
